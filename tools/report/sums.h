/* Checks a folder against its SHA256SUMS, whose names are never trusted as paths. */
#ifndef TOOLS_REPORT_SUMS_H
#define TOOLS_REPORT_SUMS_H

#include "sensor/base/map.h"
#include "tools/report/faults.h"
#include "tools/report/folder.h"

/* Whether it is SHA256SUMS or a signature of it, which no sum can cover. */
bool sums_exempt(const char *name);
/*
 * Names each file of `present` that differs or is not listed, and each that is missing. `listed`
 * becomes the set of names that SHA256SUMS has.
 */
void sums_check(int folder, const struct names *present, struct map *listed, struct faults *faults);

#endif
