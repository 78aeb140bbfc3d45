/*
 * Turns packets into facts. Files and live capture feed the same pipeline, and packet time drives
 * it, so a replay gives the same rows. It belongs to one thread.
 */
#ifndef SENSOR_FLOW_PIPELINE_H
#define SENSOR_FLOW_PIPELINE_H

#include "sensor/facts/requests.h"
#include "sensor/secret/canary.h"
#include "sensor/secret/keys.h"
#include "sensor/wire/packet.h"

/* What became of a frame. Whoever feeds the pipeline decides this. */
enum passage {
	PASSAGE_OUT, /* it crossed the boundary */
	PASSAGE_IN,
	PASSAGE_LOOPBACK, /* between two local ends */
	PASSAGE_FIREWALL, /* sent, and dropped or rejected before it crossed */
	PASSAGE_SANDBOX,  /* sent inside a namespace with no way out */
	PASSAGE_FOREIGN,  /* none of the local host's business: only counted */
	PASSAGE_UNKNOWN,  /* nothing tells its direction: a gap */
};

/* A flow, as it is handed on. Nothing in it outlasts the call. */
struct flow_update {
	const struct flow_facts *facts;
	const struct kept_packet *packets; /* those not yet taken, oldest first */
	uint32_t *memo;                    /* the sink's own word for this flow; it starts at 0 */
	bool final;                        /* otherwise it is still open, and will come again */
	bool ties;                         /* it carried an answer that was new */
	bool overdue;                      /* open, but it may be put off no longer */
};

enum flow_receipt {
	RECEIPT_LATER,   /* not stored: offer it again. Only for an open flow that is not overdue */
	RECEIPT_FACTS,   /* stored, without its packets */
	RECEIPT_PACKETS, /* stored, and the packets are dealt with */
};

/* Where facts go. Every member but the last two must be set. */
struct pipeline_sink {
	void *context;
	/* Whether a flow with these facts is a finding, so that its packets should be kept. */
	bool (*is_finding)(void *context, const struct flow_facts *facts);
	enum flow_receipt (*flow)(void *context, const struct flow_update *update);
	/* Each distinct answer, once. */
	void (*answer)(void *context, const struct answer *answer);
	/* The host has held these addresses since `frame`. */
	void (*own_prefix)(void *context, const struct prefix *prefix, uint64_t frame);
	void (*activity)(void *context, const struct activity *activity);
	/* Something may have been missed. `kind` is a short word with hyphens. */
	void (*gap)(void *context, const char *kind, uint64_t count, const char *detail);
	/* A bound was reached, and no verdict can have suffered. */
	void (*limit)(void *context, const char *kind, uint64_t count, const char *detail);
	/* With this, a flow is offered whenever requests pile up, and then holds one of each class.
	 */
	request_classifier *request_class;
	/* As `gap`, for a period that is over. */
	void (*earlier_gap)(void *context, uint32_t period, const char *kind, const char *detail);
};

struct pipeline_options {
	int64_t first_flow_id;
	const struct canaries *canaries; /* NULL for none; must outlast the pipeline */
	struct keys *keys;               /* the same */
	bool keep_keys;                  /* fills in each flow's key_log */
	bool live;
	bool has_periods; /* pipeline_set_period will be called, though it is not live */
	/* For kept packets: reads on past a hole that began while the server had no parser. */
	bool skips_unread;
};

struct pipeline_totals {
	uint64_t frames, frames_out, bytes_out, flows;
	int64_t first_time, last_time; /* of the frames; 0 if there were none */
};

/*
 * Fills in what it knows of who sent a flow, and leaves the rest. It is asked when the local end
 * first sends, and again whenever the flow is published, unless it is TCP of a known process.
 */
typedef void sender_lookup(void *context, const struct flow_facts *facts, struct sender *sender);

struct pipeline *pipeline_new(
    const struct pipeline_options *options, const struct pipeline_sink *sink);
void pipeline_set_sender_lookup(struct pipeline *pipeline, sender_lookup *lookup, void *context);
/* Addresses of the local host: --local, or an interface's. Their PTR lookups are allowed. */
void pipeline_own_prefix(struct pipeline *pipeline, const struct prefix *prefix);
/* Addresses that are neighbours on a watched link. DHCP to them is housekeeping. */
void pipeline_link_prefix(struct pipeline *pipeline, const struct prefix *prefix);

/* `packet` is `frame` decoded. */
void pipeline_feed(struct pipeline *pipeline, const struct frame *frame,
    const struct packet *packet, enum passage passage);
/* Live only: ends what has timed out by `now`, and publishes the open flows that changed. */
void pipeline_tick(struct pipeline *pipeline, int64_t now);
/* Publishes what changed, and counts activity from here on under `period`; 0 counts none. */
void pipeline_set_period(struct pipeline *pipeline, uint32_t period);

/*
 * Live only. Publishes what changed, and says whether a run could end here without cutting short a
 * verdict that the next packets or keys would settle.
 */
bool pipeline_is_at_rest(struct pipeline *pipeline);
typedef void open_flow_visitor(void *context, const struct flow_facts *facts);
/*
 * Ends a run. Its flows are published for the last time, and live on, so that the next run reads
 * them from where this one stopped. Only pipeline_totals and pipeline_next_run may follow.
 */
void pipeline_hand_over(struct pipeline *pipeline, open_flow_visitor *visit, void *context);
/* Frames count from 1 again. The sink has the next run by now. */
void pipeline_next_run(struct pipeline *pipeline, int64_t first_flow_id);
/* Ends every flow. Only pipeline_totals and pipeline_free may follow. */
void pipeline_finish(struct pipeline *pipeline);

const struct pipeline_totals *pipeline_totals(const struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

#endif
