/* What a `read` looked at and how it placed the frames, in words, for runs.coverage. */
#ifndef TOOLS_READ_COVERAGE_H
#define TOOLS_READ_COVERAGE_H

#include "sensor/file/boundary.h"

/* The caller frees each text. */
char *coverage_of_read(const struct capture_set *set, const struct boundary *boundary);
/* The names of the files, or of the first and last of many. */
char *coverage_of_files(const struct capture_set *set);
/* The prefixes, separated by commas. */
char *coverage_of_locals(const struct locals *locals);

#endif
