/* What the kernel has yet to send for processes that have ended. */
#ifndef SENSOR_LIVE_UNSENT_H
#define SENSOR_LIVE_UNSENT_H

#include "sensor/base/map.h"

struct unsent_places {
	struct map multipath, sockets, neighbours, queues;
};

/* Start it zeroed. */
struct unsent {
	struct unsent_places before; /* what was waiting already, and so is none of the command's */
	struct unsent_places awaited;
	bool looked, sockets_known, queues_known;
};

/* Call it before the command begins. */
void unsent_note_before(struct unsent *unsent);
/*
 * Call it once the command has ended, and again until it gives 0. It counts the closed TCP
 * connections, unanswered neighbours and interface queues that still hold data from that time.
 */
size_t unsent_look(struct unsent *unsent);
/* Whether the last look found packets that wait for a neighbour's link address. */
bool unsent_awaits_neighbour(const struct unsent *unsent);
void unsent_free(struct unsent *unsent);

#endif
