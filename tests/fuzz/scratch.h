/* Files for the targets whose readers take a path. */
#ifndef TESTS_FUZZ_SCRATCH_H
#define TESTS_FUZZ_SCRATCH_H

#include "sensor/base/cursor.h"

/* The path of a new folder, which lasts until the process exits. */
const char *scratch_folder(void);
/* Makes or replaces a file, and any folders on the way to it. */
void scratch_write(const char *folder, const char *name, struct cursor bytes);
/* Writes the next part of `input`, which ends at a form feed, and returns that part. */
struct cursor scratch_write_part(const char *folder, const char *name, struct cursor *input);

#endif
