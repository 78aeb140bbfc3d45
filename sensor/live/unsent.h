/* What the kernel has yet to send for processes that have ended. */
#ifndef SENSOR_LIVE_UNSENT_H
#define SENSOR_LIVE_UNSENT_H

#include "sensor/base/map.h"

/* What was waiting already before a command began, and so is none of its. Start it zeroed. */
struct unsent_before {
	struct map sockets;
	bool queued;
};

void unsent_note_before(struct unsent_before *before);
/* Closed TCP connections whose data is still on its way out. */
size_t unsent_connections(const struct unsent_before *before);
/* Whether packets wait in an interface's queue, as they do under a rate limit. */
bool unsent_queued(const struct unsent_before *before);
void unsent_free(struct unsent_before *before);

#endif
