/*
 * The socket beside the database by which `attempt` reaches a running `watch`. Connecting opens a
 * window, and sending a byte or hanging up closes it. The watch answers both with a window_edge.
 */
#ifndef TOOLS_LIVE_CONTROL_H
#define TOOLS_LIVE_CONTROL_H

#include <sys/types.h>

#include "tools/live/process.h"

enum { WINDOWS_MAX = 64 };

struct window_span {
	uint32_t first_period, last_period;
};

struct window_edge {
	int64_t run_id;
	uint32_t period; /* the window's first or last; 0 if too many are open */
	/* The latest windows whose `attempt` died, for another to store. Unused ones are zero. */
	struct window_span abandoned[WINDOWS_MAX];
};

struct control {
	int listener; /* -1 if there is none */
	int lifeline; /* to the process that removes the socket's file */
	pid_t sweeper;
};

/* Call it while still privileged and without threads. Only the same user and root can connect. */
int control_listen(
    struct control *control, const char *db, const struct process *process, struct error *err);
void control_close(struct control *control);
/* Returns the connected socket, or -1. */
int control_connect(const char *db, struct error *err);

#endif
