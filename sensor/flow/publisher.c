#include "sensor/flow/publisher.h"

#include <stdlib.h>

#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "sensor/flow/carry.h"
#include "sensor/secret/hits.h"

/* How long the sink may wait for a flow to settle, and still store a leak within a second. */
#define PATIENCE (500 * MILLISECOND)

void
publisher_wake(const struct publisher *publisher, struct flow *flow, int64_t time)
{
	struct flow_facts *facts = &flow->facts;

	if (!carry_is_asleep(flow))
		return;
	facts->id = publisher->options->first_flow_id + (int64_t)publisher->totals->flows++;
	facts->first_frame = GREATER(publisher->totals->frames, FRAME_FIRST);
	facts->started = facts->ended = time;
	if (flow->relay != NULL)
		relays_renumber(publisher->relays, flow->relay);
}

void
publisher_find_sender(const struct publisher *publisher, struct flow *flow)
{
	/* Apart from TCP, another socket may take the port over and go on in the same flow. */
	bool settled = flow->facts.sender.pid != 0 && flow->facts.ends.proto == PROTO_TCP;
	struct flow_facts share;

	if (publisher->lookup == NULL || !flow->sent || settled)
		return;
	if (flow->relay != NULL)
		relays_restore_sender(flow->relay);
	share = carry_share(flow);
	publisher->lookup(publisher->lookup_context, &share, &flow->facts.sender);
	if (flow->relay != NULL)
		relays_note_sender(publisher->relays, flow->relay);
}

void
publisher_find_proxy(void *context, const struct flow_facts *facts, struct sender *proxy)
{
	const struct publisher *publisher = context;
	struct flow_facts far = {.ends = facts->ends,
	    .started = facts->started,
	    .ended = facts->ended,
	    .opener = OPENER_REMOTE};

	if (publisher->lookup == NULL)
		return;
	far.ends.local = facts->ends.remote;
	far.ends.local_port = facts->ends.remote_port;
	far.ends.remote = facts->ends.local;
	far.ends.remote_port = facts->ends.local_port;
	publisher->lookup(publisher->lookup_context, &far, proxy);
	/* The connection may be over already. Without a far port, the listening socket is found. */
	far.ends.remote_port = 0;
	if (proxy->pid == 0)
		publisher->lookup(publisher->lookup_context, &far, proxy);
}

void
publisher_note_change(struct publisher *publisher, struct flow *flow, int64_t now)
{
	if (flow->changed_at != 0)
		return;
	if (publisher->changed_count == publisher->capacity) {
		publisher->capacity = GREATER(publisher->capacity * 2, 64);
		publisher->changed =
		    mem_resize(publisher->changed, publisher->capacity, sizeof(struct flow *));
	}
	publisher->changed[publisher->changed_count++] = flow;
	flow->changed_at = (uint32_t)publisher->changed_count;
	flow->changed_since = now;
}

static uint32_t
open_requests(const struct flow_facts *facts)
{
	uint32_t open = 0;

	for (size_t i = 0; i < facts->name_count; i++)
		if (facts->names[i].role == ROLE_TARGET)
			open += facts->names[i].asked - facts->names[i].answered;
	return open;
}

void
publisher_note_sent(const struct publisher *publisher, struct flow *flow,
    const struct packet *packet, const struct observer *obs, uint64_t sent)
{
	const struct flow_facts *facts = &flow->facts;
	bool unreadable = packet->malformed ||
	    (packet->payload.left > 0 && facts->traits & TRAIT_CONFLICT) ||
	    (flow->asking_period != 0 && facts->traits & (TRAIT_OPAQUE | TRAIT_BAD_MESSAGE));

	/* While an earlier request is unanswered, these bytes may be the rest of it. */
	if (obs->asked_proxy && !flow->stray && flow->asking_period != publisher->period &&
	    open_requests(facts) == 1)
		flow->asking_period = publisher->period;
	flow->stray |=
	    unreadable || (sent != obs->query_bytes && flow->asking_period != publisher->period);
}

/* Adds what a changed name has done since it was last reported, unless that is nothing. */
static void
take_name_activity(struct stated_name *name, size_t position, struct buffer *out)
{
	uint32_t asked = name->asked + name->queries;
	uint32_t refused = name->refused + name->turned_away + name->queries_refused;
	struct name_activity done = {(uint32_t)position, asked - name->reported_asked,
	    refused - LESSER(refused, name->reported_refused)};

	if (out != NULL && (!name->reported || done.asked > 0 || done.refused > 0))
		buffer_add(out, &done, sizeof done);
	name->reported_asked = asked;
	name->reported_refused = refused;
	name->reported = true;
	name->changed = false;
}

/*
 * A canary that is found when its key comes counts for the periods that sent what was waiting.
 * Returns whether the current one has a canary.
 */
static bool
date_canary(const struct publisher *publisher, struct flow *flow, bool has_sent)
{
	bool found = flow->hits != NULL && flow->hits->fresh;
	uint32_t from = flow->waited_from, to = flow->waited_to, now = publisher->period;

	if (flow->waiting_at == 0) {
		flow->waited_from = flow->waited_to = 0;
	} else if (has_sent && now != 0) {
		flow->waited_from = from != 0 ? LESSER(from, now) : now;
		flow->waited_to = GREATER(to, now);
	}
	if (!found || from == 0)
		return found;
	for (uint32_t period = from; period <= to; period++)
		publisher->sink->activity(publisher->sink->context,
		    &(struct activity){flow->facts.id, period, .canary = true});
	return has_sent;
}

static void
report_activity(const struct publisher *publisher, struct flow *flow)
{
	const struct flow_facts *facts = &flow->facts;
	struct activity activity = {facts->id, publisher->period,
	    facts->packets_out - flow->published_packets_out,
	    facts->payload_out - flow->published_payload_out,
	    facts->packets_held - flow->published_packets_held, flow->refused,
	    date_canary(publisher, flow, facts->payload_out > flow->published_payload_out),
	    .stray = flow->stray};
	bool active = publisher->period != 0 &&
	    (activity.packets_out > 0 || activity.packets_held > 0 || activity.refused ||
	        activity.canary);
	struct buffer names = {0};

	for (size_t i = 0; i < facts->name_count; i++)
		if (facts->names[i].changed)
			take_name_activity(&facts->names[i], i, active ? &names : NULL);
	if (active) {
		activity.names = (const void *)names.data;
		activity.name_count = names.size / sizeof *activity.names;
		publisher->sink->activity(publisher->sink->context, &activity);
		buffer_free(&names);
	}
	flow->published_packets_out = facts->packets_out;
	flow->published_payload_out = facts->payload_out;
	flow->published_packets_held = facts->packets_held;
	flow->refused = flow->stray = false;
	if (flow->hits != NULL)
		flow->hits->fresh = false;
}

/* An attempt may be scored while bytes still wait for their key, so they count as unread. */
static enum flow_receipt
hand_on(const struct publisher *publisher, struct flow *flow, struct flow_update *update)
{
	enum decrypted decrypted = flow->facts.decrypted;
	enum obstacle obstacle = flow->facts.obstacle;
	enum flow_receipt receipt;
	struct flow_facts share;

	if (flow->waiting_at != 0 && update->overdue)
		observer_sealed(&(struct observer){.facts = &flow->facts}, OBSTACLE_NO_KEY, 0);
	if (flow->carried != NULL || publisher->hands_on) {
		share = carry_share(flow);
		share.traits |= update->final || !publisher->hands_on ? 0 : TRAIT_HANDED_ON;
		update->facts = &share;
	}
	receipt = publisher->sink->flow(publisher->sink->context, update);
	update->facts = &flow->facts;
	flow->facts.decrypted = decrypted;
	flow->facts.obstacle = obstacle;
	return receipt;
}

/* Returns whether the sink took it. */
static bool
offer(const struct publisher *publisher, struct flow *flow, bool final, bool overdue)
{
	struct flow_update update = {.facts = &flow->facts,
	    .packets = flow->evidence.first,
	    .memo = &flow->memo,
	    .final = final,
	    .ties = flow->ties,
	    .overdue = overdue};
	enum flow_receipt receipt;

	if (carry_is_asleep(flow) && !carry_has_news(flow))
		return true;
	publisher_wake(publisher, flow, publisher->totals->last_time);
	publisher_find_sender(publisher, flow);
	if (flow->relay != NULL)
		relays_settle(publisher->relays, flow->relay);
	receipt = hand_on(publisher, flow, &update);
	if (receipt == RECEIPT_LATER)
		return false;
	if (receipt == RECEIPT_PACKETS) {
		evidence_drop(&flow->evidence);
		flow->ties = false;
	}
	flow->facts.causes_changed = false;
	if (!final && publisher->sink->request_class != NULL)
		requests_thin(
		    &flow->facts, publisher->sink->request_class, publisher->sink->context);
	flow->requests_kept = flow->facts.request_count;
	report_activity(publisher, flow);
	return true;
}

void
publisher_offer_changed(struct publisher *publisher, int64_t now, bool all)
{
	size_t count = publisher->changed_count;

	publisher->changed_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct flow *flow = publisher->changed[i];

		flow->changed_at = 0;
		if (!offer(publisher, flow, false, all || now - flow->changed_since >= PATIENCE))
			publisher_note_change(publisher, flow, flow->changed_since);
	}
}

void
publisher_insist(struct publisher *publisher, struct flow *flow, bool final)
{
	if (flow->changed_at != 0) {
		struct flow *last = publisher->changed[--publisher->changed_count];

		publisher->changed[flow->changed_at - 1] = last;
		last->changed_at = flow->changed_at;
		flow->changed_at = 0;
	}
	offer(publisher, flow, final, true);
}

void
publisher_offer(struct publisher *publisher, struct flow *flow)
{
	offer(publisher, flow, false, false);
}

void
publisher_free(struct publisher *publisher)
{
	free(publisher->changed);
}
