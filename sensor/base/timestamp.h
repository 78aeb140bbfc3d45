/* Times are microseconds since 1970, written as ISO 8601 in UTC: 2026-10-31T12:00:00.000000Z. */
#ifndef SENSOR_BASE_TIMESTAMP_H
#define SENSOR_BASE_TIMESTAMP_H

#include "sensor/base/common.h"

#define MILLISECOND INT64_C(1000)
#define SECOND INT64_C(1000000)
/* The end of the year 9999, past which the text would no longer sort. */
#define TIMESTAMP_MAX (INT64_C(253402300800) * SECOND - 1)

enum { TIMESTAMP_TEXT_SIZE = 28 };

int64_t timestamp_now(void);
/* For durations: never steps, and has no fixed origin. */
int64_t timestamp_monotonic(void);
/* Times outside 0..TIMESTAMP_MAX are written as the nearer end. Returns `out`. */
char *timestamp_format(int64_t time, char out[TIMESTAMP_TEXT_SIZE]);
/* Reads exactly what timestamp_format writes. */
MUST_CHECK bool timestamp_parse(const char *text, int64_t *out);

#endif
