/* Operational failures: what failed, on what, and why. Only commands print them. */
#ifndef SENSOR_BASE_ERROR_H
#define SENSOR_BASE_ERROR_H

#include "sensor/base/common.h"

struct error {
	char text[1024];
};

/* Both return -1, so that a failure is reported and returned in one statement. */
int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts a place, such as "allowed.txt:3", and ": " before the text already there. */
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
