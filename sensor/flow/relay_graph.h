/* The insides of relays.h: requests, the flows that might serve them, and a fit for each pair. */
#ifndef SENSOR_FLOW_RELAY_GRAPH_H
#define SENSOR_FLOW_RELAY_GRAPH_H

#include "sensor/facts/facts.h"
#include "sensor/flow/relays.h"
#include "sensor/flow/tunnel_bytes.h"

/* How well a flow fits a request. */
enum rank {
	RANK_NONE,  /* it only opened in that time, and something speaks against it */
	RANK_TIME,  /* it opened while the request waited, to the port that was asked for */
	RANK_NAME,  /* it states the target */
	RANK_BYTES, /* all its payload is the tunnel's */
	RANK_COUNT
};

/* When the flow opened. One that only states the target may have opened at any time. */
enum timing { TIMING_BEFORE_REPLY, TIMING_AFTER_GRANT, TIMING_ANY };

struct fit {
	struct relay_request *request;
	struct relay_end *upstream;
	enum rank rank;
	enum likeness likeness; /* of its payload so far to the tunnel's */
	enum timing timing;
};

struct fits {
	struct fit **all;
	uint32_t count, capacity;
	uint32_t by_rank[RANK_COUNT]; /* for a request, of flows on the wire alone */
};

/* It lasts until its flow has ended or been answered, and no flow fits it. */
struct relay_request {
	struct relay_end *client;   /* NULL once nothing more can come of that flow */
	struct relay_request *next; /* the client's next that awaits a reply */
	struct cause cause;
	int name; /* its index among the client's names */
	uint64_t frame;
	int64_t deserted; /* when its flow ended, if that was before any reply */
	struct sender asker, proxy;
	bool is_waiting, answered, granted, refused;
	bool answered_onward; /* another server was asked for its target meanwhile, and replied */
	struct fits fits;
	struct tunnel_bytes *tunnel; /* NULL before its first byte */

	/* What the flows that have ended, or did not find room, leave behind. */
	enum rank past_rival;
	bool had_unlinked_flow;
};

/* A flow's part in all this. A flow on loopback asks, and any other may serve. */
struct relay_end {
	struct flow_facts *facts;
	void *owner;

	struct relay_request *first, *last; /* those that await a reply */
	struct relay_request *tunnel, *next_tunnel;
	uint32_t unanswered;
	bool has_overflowed;
	struct sender proxy;

	struct fits fits;
	struct relay_end *before, *after;
	uint64_t sent, settled_at;
	struct sender own; /* before its causes replaced the origin and the age */
	bool is_stale;     /* its own packets have changed what it fits */
};

struct relays {
	proxy_lookup *lookup;
	void *context;
	struct relay_request *waiting[RELAY_WAITING_MAX]; /* those that a new flow may serve */
	size_t waiting_count;
	size_t unfollowed; /* requests that wait, and found no room here */
	size_t fit_count, held;
	uint64_t changes, earlier_frames;
	struct relay_end *ends;
};

/* relay_graph.c */
struct relay_end *relay_need_end(const struct relay_flow *flow);
/* Past the bounds on fits, the flow gets TRAIT_NAME_LOST instead. */
void relay_add_fit(
    const struct relay_flow *flow, struct relay_request *request, enum timing timing);
void relay_remove_fit(struct relays *relays, struct fit *fit);
/* Returns whether any rank changed. */
bool relay_rank_again(struct relays *relays, const struct fits *fits);
void relay_free_if_done(struct relays *relays, struct relay_request *request);

/* relay_bytes.c: a request_watcher's, whose context is a relay_flow. */
void relay_on_bytes(void *context, struct cursor bytes);
void relay_on_hole(void *context, uint64_t size);
bool relay_wants_bytes(void *context);

/* relay_proof.c */
/* Works the fit's rank out anew. Returns whether it changed. */
bool relay_rank(struct fit *fit);
/* Whether a flow fits the tunnel that only its bytes can prove. */
bool relay_needs_bytes(const struct relay_request *request);
/* Whether some flow may have served the request. */
bool relay_was_served(const struct relay_request *request);
/* The same, but not counting a flow that has sent nothing and may be for another request. */
bool relay_was_passed_on(const struct relay_request *request);
/* Leaves with its requests what they must know of a flow that ends. */
void relay_bequeath(const struct relay_end *upstream);
/* Writes the causes, and on whose behalf it was sent, into the flow's facts. Returns whether they
 * changed. */
bool relay_conclude(struct relay_end *upstream);
void relay_forget_causes(struct flow_facts *facts);

#endif
