/* Keeps track of the kernel's interfaces, addresses and routes. */
#ifndef SENSOR_LIVE_TOPOLOGY_H
#define SENSOR_LIVE_TOPOLOGY_H

#include "sensor/live/interfaces.h"

struct topology_listener {
	void *context;
	/* After each change, once the roles are settled. */
	void (*changed)(void *context);
	/* An interface went; `moved` if to another namespace. Its last count is in sent.sample. */
	void (*gone)(void *context, struct device *device, bool moved);
	/* Changes came faster than they were read, so that some were missed. */
	void (*overrun)(void *context);
};

/* Reads the present state, without calling the listener. `host` must outlast it. */
struct topology *topology_open(
    struct interfaces *host, const struct topology_listener *listener, struct error *err);
int topology_fd(const struct topology *topology);
/* Applies the changes so far, in order. It does not wait for more. */
int topology_read(struct topology *topology, struct error *err);
void topology_close(struct topology *topology);

#endif
