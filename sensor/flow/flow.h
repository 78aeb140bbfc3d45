/* One flow: its facts, and the state from which they are read. */
#ifndef SENSOR_FLOW_FLOW_H
#define SENSOR_FLOW_FLOW_H

#include "sensor/flow/evidence.h"
#include "sensor/flow/tcp.h"
#include "sensor/proto/datagrams.h"

/* Each stage has its own timeout and its own place in the order of eviction. */
enum stage {
	STAGE_CLOSED,
	STAGE_BRIEF,
	STAGE_ESTABLISHED,
	STAGE_DORMANT, /* idle past its timeout, and kept; see lost_places.h */
	STAGE_COUNT
};

struct flow {
	/* The table's. */
	struct flow *older, *newer;
	uint32_t hash, footprint;
	int64_t touched;
	enum stage stage;

	/* The pipeline's. */
	uint32_t changed_at; /* 1 + its place among the flows that await publishing, or 0 */
	uint32_t waiting_at; /* the same, among those that await keys */
	int64_t changed_since;
	uint32_t memo;
	uint32_t requests_kept; /* when it was last published */
	bool finding, ties, sent;
	bool refused, stray;    /* since it was last published */
	uint32_t asking_period; /* the latest in which it began afresh with a request to a proxy */
	uint32_t waited_from, waited_to; /* the periods in which it sent what awaits keys, or 0 */
	uint64_t published_packets_out, published_payload_out, published_packets_held;

	struct flow_facts facts;
	size_t name_bytes;
	struct evidence evidence;
	struct hits *hits;       /* NULL unless it is searched for canaries */
	struct carried *carried; /* NULL unless it began in an earlier run */
	struct relay_end *relay; /* NULL unless it asks a proxy on loopback, or may serve one */
	union {
		struct tcp tcp;
		struct datagrams udp; /* stays zeroed in a flow that is neither */
	};
};

/* The ends of a packet's flow, given which of them sent it. */
void flow_endpoints(
    const struct packet *packet, enum side sender, enum place place, struct endpoints *out);
struct flow *flow_new(const struct endpoints *ends);
/* Whether this packet belongs to a new flow with the same ends. */
bool flow_is_superseded(const struct flow *flow, const struct packet *packet, enum side sender);
/* Reads the packet's payload, and returns how many of its bytes the local end sent anew. */
uint64_t flow_read(
    struct flow *flow, const struct packet *packet, enum side sender, struct observer *obs);
/* Tries again what waits for a key. */
void flow_resume(struct flow *flow, struct observer *obs);
/* Reads what still waits, and returns how many bytes it sent that the capture never showed. */
uint64_t flow_finish(struct flow *flow, struct observer *obs);
enum stage flow_stage(const struct flow *flow);
/* Whether forgetting it before its time could change how its later packets are read. */
bool flow_has_open_state(const struct flow *flow);
/*
 * If nothing that it has sent so far can make it a finding any more, frees what it held for that.
 * Returns whether it is at rest: closed and read to its end, or answered.
 */
bool flow_shed(struct flow *flow);
size_t flow_footprint(const struct flow *flow);
void flow_free(struct flow *flow);

#endif
