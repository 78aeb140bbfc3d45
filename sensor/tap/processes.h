/* Which process sent a flow: by the hooks for the command's own, and otherwise by its socket. */
#ifndef SENSOR_TAP_PROCESSES_H
#define SENSOR_TAP_PROCESSES_H

#include "sensor/tap/sighting.h"
#include "sensor/tap/tap.h"

/* What is known of a flow whose process is sought. */
struct trace {
	struct tuple seen;     /* in full */
	struct tuple original; /* before NAT, where the tap saw that; otherwise the same */
	int64_t started;       /* monotonic */
	int64_t since;         /* older notes are of another flow */
	bool stopped, inbound;
	bool socketless; /* no socket of this host can have sent it */
	bool shared;     /* more than one user sent on it */
};

/* With `command`, tries for a cgroup and its hooks. `why` is left alone if that works. */
struct processes *processes_open(bool command, bool tapped, struct error *why);
/* Takes NULL. */
void processes_close(struct processes *processes);
bool processes_hooked(const struct processes *processes);
int processes_join(const struct processes *processes, struct error *err);
uint64_t processes_capabilities(const struct processes *processes);

/* Fills in what it can, and leaves the rest. */
void processes_find(struct processes *processes, const struct trace *trace, struct sender *sender);
/*
 * Hands on the sandbox's attempts up to the monotonic time `until`. Returns the time of the oldest
 * call that may yet turn out to be one, or INT64_MAX.
 */
int64_t processes_service(struct processes *processes, int64_t until, const struct tap_sink *sink);

#endif
