/* Hands flows to the sink: when they end and, live, soon after each change. */
#ifndef SENSOR_FLOW_PUBLISHER_H
#define SENSOR_FLOW_PUBLISHER_H

#include "sensor/flow/flow.h"
#include "sensor/flow/pipeline.h"
#include "sensor/flow/relays.h"

/* Start one zeroed, with the first four set. */
struct publisher {
	const struct pipeline_sink *sink;
	struct relays *relays;
	const struct pipeline_options *options;
	struct pipeline_totals *totals;
	sender_lookup *lookup;
	void *lookup_context;
	uint32_t period;
	bool hands_on; /* the run is ending, and its open flows go on in the next */
	struct flow **changed;
	size_t changed_count, capacity;
};

/* Gives a flow that sleeps its place in the present run, from `time` on. */
void publisher_wake(const struct publisher *publisher, struct flow *flow, int64_t time);
/* Asks who sent the flow, unless that is known. */
void publisher_find_sender(const struct publisher *publisher, struct flow *flow);
/* A proxy_lookup whose context is the publisher. */
void publisher_find_proxy(void *context, const struct flow_facts *facts, struct sender *proxy);
void publisher_note_change(struct publisher *publisher, struct flow *flow, int64_t now);
/* Notes whether a packet of the local end, with `sent` new bytes, makes the period's activity
 * stray. */
void publisher_note_sent(const struct publisher *publisher, struct flow *flow,
    const struct packet *packet, const struct observer *obs, uint64_t sent);
/* Offers every flow that changed. With `all`, the sink may put none off. */
void publisher_offer_changed(struct publisher *publisher, int64_t now, bool all);
/* Publishes one flow at once; `final` if it has ended. */
void publisher_insist(struct publisher *publisher, struct flow *flow, bool final);
/* Offers one flow that has not ended. The sink may put it off. */
void publisher_offer(struct publisher *publisher, struct flow *flow);
void publisher_free(struct publisher *publisher);

#endif
