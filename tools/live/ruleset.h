/* The firewall's rules as its own tools print them, kept with a run as evidence. */
#ifndef TOOLS_LIVE_RULESET_H
#define TOOLS_LIVE_RULESET_H

#include "tools/live/process.h"

/* Needs root. Returns NULL where they cannot be read; otherwise the caller frees the text. */
char *ruleset_read(const struct process *process);

#endif
