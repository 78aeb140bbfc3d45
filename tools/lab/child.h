/* Runs a program to its end, serving the far side meanwhile. */
#ifndef TOOLS_LAB_CHILD_H
#define TOOLS_LAB_CHILD_H

#include "sensor/base/buffer.h"
#include "sensor/base/error.h"
#include "tools/lab/servers.h"

enum { CHILD_NOT_FOUND = 127 };

/* From now on SIGINT, SIGTERM and SIGHUP end the running child and fail every later one. */
void child_catch_signals(void);
bool child_interrupted(void);
/* `words` ends in NULL. Returns the exit status, or -1. `output` becomes what it printed. */
int child_run(
    const char *const words[], struct servers *servers, struct buffer *output, struct error *err);

#endif
