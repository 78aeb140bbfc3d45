/* Follows each request from its asking to its reply, and offers it the flows that open meanwhile.
 */
#include "sensor/flow/relays.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "sensor/flow/relay_graph.h"

/* As long as a closed flow is kept. */
#define ORPHAN_PATIENCE (30 * SECOND)

struct relays *
relays_new(proxy_lookup *lookup, void *context)
{
	struct relays *relays = mem_zeroed(1, sizeof *relays);

	relays->lookup = lookup;
	relays->context = context;
	return relays;
}

static void
stop_waiting(struct relays *relays, struct relay_request *request)
{
	size_t at = 0;

	if (!request->is_waiting) {
		relays->unfollowed -= !request->answered;
		return;
	}
	while (relays->waiting[at] != request)
		at++;
	relays->waiting[at] = relays->waiting[--relays->waiting_count];
	request->is_waiting = false;
}

/* Their clients have gone, and the proxy has had its time to connect. */
static void
forget_orphans(struct relays *relays, int64_t now)
{
	for (size_t i = relays->waiting_count; i-- > 0;) {
		struct relay_request *request = relays->waiting[i];

		if (request->client != NULL || request->deserted > now - ORPHAN_PATIENCE)
			continue;
		stop_waiting(relays, request);
		relay_free_if_done(relays, request);
	}
}

void
relays_free(struct relays *relays)
{
	while (relays->ends != NULL)
		relays_end(relays, relays->ends);
	forget_orphans(relays, INT64_MAX);
	free(relays);
}

/* Whether a flow has been found that is this request's and no other's. */
static bool
has_own_flow(const struct relay_request *request)
{
	for (size_t i = 0; i < request->fits.count; i++) {
		const struct fit *fit = request->fits.all[i];

		if (fit->rank >= RANK_NAME && fit->upstream->fits.by_rank[fit->rank] == 1)
			return true;
	}
	return false;
}

static bool
has_likely_flow(const struct relay_request *request)
{
	for (size_t i = 0; i < request->fits.count; i++)
		if (request->fits.all[i]->rank != RANK_NONE)
			return true;
	return false;
}

bool
relays_are_waiting(const struct relays *relays)
{
	return relays->waiting_count > 0 || relays->unfollowed > 0;
}

void
relays_opened(const struct relay_flow *flow)
{
	struct relays *relays = flow->relays;

	forget_orphans(relays, flow->facts->started);
	if (relays->unfollowed > 0)
		flow->facts->traits |= TRAIT_NAME_LOST;
	for (size_t i = relays->waiting_count; i-- > 0;) {
		struct relay_request *request = relays->waiting[i];

		if (request->cause.port != flow->facts->ends.remote_port)
			continue;
		if (!request->answered)
			relay_add_fit(flow, request, TIMING_BEFORE_REPLY);
		else if (has_own_flow(request))
			stop_waiting(relays, request);
		else
			relay_add_fit(flow, request, TIMING_AFTER_GRANT);
	}
}

/* One fit stands for all the requests for one host that a kept connection serves. */
static bool
has_fit_like(const struct relay_end *end, const struct relay_request *request)
{
	for (size_t i = 0; end != NULL && i < end->fits.count; i++) {
		const struct relay_request *other = end->fits.all[i]->request;

		if (other == request ||
		    (end->fits.all[i]->rank == RANK_NAME && other->answered &&
		        other->asker.origin == request->asker.origin &&
		        strcmp(other->cause.target, request->cause.target) == 0))
			return true;
	}
	return false;
}

/* The proxy may use a connection that it has, or go through another proxy. */
static void
on_named(void *context, int index)
{
	const struct relay_flow *flow = context;
	struct relays *relays = flow->relays;
	const char *name = flow->facts->names[index].text;

	if (flow->facts->ends.place == PLACE_LOOPBACK || flow->facts->ends.proto != PROTO_TCP)
		return;
	if (*flow->end != NULL)
		(*flow->end)->is_stale |= relay_rank_again(relays, &(*flow->end)->fits);
	for (size_t i = 0; i < relays->waiting_count; i++) {
		struct relay_request *request = relays->waiting[i];

		if (strcmp(request->cause.target, name) == 0 &&
		    !has_fit_like(*flow->end, request) &&
		    (*flow->end == NULL || (*flow->end)->fits.by_rank[RANK_BYTES] == 0))
			relay_add_fit(flow, request, TIMING_ANY);
	}
}

static bool
is_inside_tunnel(const struct relay_end *client)
{
	return client != NULL && client->tunnel != NULL && client->tunnel->granted;
}

static void
set_refused(struct relays *relays, struct relay_request *request, bool refused)
{
	if (request->refused == refused)
		return;
	request->refused = refused;
	relay_rank_again(relays, &request->fits);
	relays->changes++;
}

static void
on_asked(void *context, int name, uint64_t frame)
{
	const struct relay_flow *flow = context;
	struct relays *relays = flow->relays;
	const struct flow_facts *facts = flow->facts;
	const struct stated_name *target = &facts->names[name];
	struct relay_end *client;
	struct relay_request *request;

	on_named(context, name);
	if (is_inside_tunnel(*flow->end))
		set_refused(relays, (*flow->end)->tunnel, false);
	if (facts->ends.place != PLACE_LOOPBACK || target->source != SOURCE_PROXY ||
	    is_inside_tunnel(*flow->end))
		return;
	client = relay_need_end(flow);
	/* The parser matches no more replies to such a client, so its requests would pile up. */
	if (client->unanswered == RELAY_WAITING_MAX) {
		relays->unfollowed += !client->has_overflowed;
		client->has_overflowed = true;
		return;
	}
	if (client->proxy.pid == 0 && relays->lookup != NULL)
		relays->lookup(relays->context, facts, &client->proxy);
	if (relays->waiting_count == RELAY_WAITING_MAX)
		forget_orphans(relays, facts->ended);
	request = mem_alloc(sizeof *request);
	*request = (struct relay_request){.client = client,
	    .cause = {facts->id, facts->ends.remote, facts->ends.remote_port,
	        mem_string(target->text), target->port, PROOF_NONE},
	    .name = name,
	    .frame = relays->earlier_frames + frame,
	    .asker = facts->sender,
	    .proxy = client->proxy,
	    .is_waiting = relays->waiting_count < RELAY_WAITING_MAX};
	*(client->first == NULL ? &client->first : &client->last->next) = request;
	client->last = request;
	client->unanswered++;
	if (request->is_waiting)
		relays->waiting[relays->waiting_count++] = request;
	else
		relays->unfollowed++;
}

static void
on_tunnel(void *context)
{
	const struct relay_flow *flow = context;
	struct relay_end *end = *flow->end;

	if (end != NULL && end->tunnel == NULL && end->first != NULL && !end->has_overflowed)
		end->next_tunnel = end->last;
}

static void
note_onward_reply(struct relays *relays, const struct flow_facts *facts, const char *name)
{
	for (size_t i = 0; i < relays->waiting_count; i++) {
		struct relay_request *request = relays->waiting[i];

		request->answered_onward |= strcmp(request->cause.target, name) == 0 &&
		    (request->cause.proxy_port != facts->ends.remote_port ||
		        !addr_equal(&request->cause.proxy, &facts->ends.remote));
	}
}

static void
part_from_client(struct relays *relays, struct relay_request *request)
{
	stop_waiting(relays, request);
	request->answered = true;
	if (request->client->next_tunnel == request)
		request->client->next_tunnel = NULL;
	request->client = NULL;
	relay_free_if_done(relays, request);
}

static void
on_replied(void *context, int name, enum reply reply)
{
	const struct relay_flow *flow = context;
	struct relays *relays = flow->relays;
	struct stated_name *target = &flow->facts->names[name];
	struct relay_end *client = *flow->end;
	struct relay_request *request = client != NULL ? client->first : NULL;

	/* A proxy that intercepts grants every tunnel, and refuses inside it. */
	if (is_inside_tunnel(client) && reply >= REPLY_DECLINED && target->role == ROLE_INNER &&
	    !relay_was_passed_on(client->tunnel)) {
		target->turned_away += reply == REPLY_DECLINED;
		/* A flow that may yet turn out to be this tunnel's keeps its link. */
		if (!relay_was_served(client->tunnel))
			set_refused(relays, client->tunnel, true);
	}
	if (request == NULL || request->name != name) {
		note_onward_reply(relays, flow->facts, target->text);
		return;
	}
	client->first = request->next;
	client->unanswered--;
	relays->unfollowed -= !request->is_waiting;
	request->answered = true;
	request->granted = reply == REPLY_OPENED;
	request->refused = reply_is_refusal(reply);
	relay_rank_again(relays, &request->fits);
	relays->changes++;
	target->passed_on += request->refused && request->answered_onward;
	target->turned_away += reply == REPLY_DECLINED && !relay_was_served(request);
	note_onward_reply(relays, flow->facts, target->text);
	if (request != client->tunnel || !request->granted) {
		if (request == client->tunnel)
			client->tunnel = NULL;
		part_from_client(relays, request);
	} else if (has_likely_flow(request)) {
		/* Otherwise the proxy intercepts, and will connect once it has a request. */
		stop_waiting(relays, request);
	}
}

const struct request_watcher relays_watcher = {
    on_named, on_asked, on_replied, on_tunnel, relay_on_bytes, relay_on_hole, relay_wants_bytes};

void
relays_note_proxy(const struct relay_flow *flow, const struct sender *proxy)
{
	relay_need_end(flow)->proxy = *proxy;
}

bool
relays_settle(struct relays *relays, struct relay_end *end)
{
	end->is_stale = false;
	end->settled_at = relays->changes;
	return end->facts->ends.place != PLACE_LOOPBACK && relay_conclude(end);
}

bool
relays_settle_own(struct relays *relays, struct relay_end *end)
{
	return end->is_stale && relays_settle(relays, end);
}

void
relays_settle_all(struct relays *relays, void (*changed)(void *context, void *owner), void *context)
{
	for (struct relay_end *end = relays->ends; end != NULL; end = end->after)
		if (end->settled_at != relays->changes && relays_settle(relays, end))
			changed(context, end->owner);
}

void
relays_restore_sender(struct relay_end *end)
{
	end->facts->sender = end->own;
}

static bool
senders_equal(const struct sender *a, const struct sender *b)
{
	return a->pid == b->pid && a->has_uid == b->has_uid && a->uid == b->uid &&
	    a->origin == b->origin && a->since == b->since;
}

static void
update_request(struct relays *relays, struct relay_request *request)
{
	const struct relay_end *client = request->client;

	if (senders_equal(&request->asker, &client->facts->sender) &&
	    senders_equal(&request->proxy, &client->proxy))
		return;
	request->asker = client->facts->sender;
	request->proxy = client->proxy;
	relay_rank_again(relays, &request->fits);
	relays->changes++;
}

void
relays_note_sender(struct relays *relays, struct relay_end *end)
{
	end->own = end->facts->sender;
	relay_rank_again(relays, &end->fits);
	for (struct relay_request *request = end->first; request != NULL; request = request->next)
		update_request(relays, request);
	if (end->tunnel != NULL)
		update_request(relays, end->tunnel);
}

void
relays_renumber(struct relays *relays, struct relay_end *end)
{
	for (struct relay_request *request = end->first; request != NULL; request = request->next)
		request->cause.request_id = end->facts->id;
	if (end->tunnel != NULL)
		end->tunnel->cause.request_id = end->facts->id;
	relays->changes++;
}

void
relays_carry_over(struct relays *relays, uint64_t frames)
{
	relays->earlier_frames += frames;
	for (size_t i = 0; i < relays->waiting_count; i++)
		relays->waiting[i]->cause.request_id = 0;
	for (struct relay_end *end = relays->ends; end != NULL; end = end->after) {
		relays_renumber(relays, end);
		for (size_t i = 0; i < end->fits.count; i++)
			end->fits.all[i]->request->cause.request_id = 0;
		for (size_t i = 0; i < end->facts->cause_count; i++)
			end->facts->causes[i].request_id = 0;
		end->facts->caused_by = 0;
		end->facts->causes_changed = end->facts->cause_count > 0;
	}
}

void
relays_end(struct relays *relays, struct relay_end *end)
{
	if (end->tunnel != NULL && end->tunnel->answered)
		part_from_client(relays, end->tunnel);
	for (struct relay_request *request = end->first, *next; request != NULL; request = next) {
		next = request->next;
		request->deserted = end->facts->ended;
		/* A client can end its flow at will, by using its port again. The proxy goes on. */
		if (request->is_waiting)
			request->client = NULL;
		else
			part_from_client(relays, request);
	}
	relays->unfollowed -= end->has_overflowed;
	relay_bequeath(end);
	while (end->fits.count > 0)
		relay_remove_fit(relays, end->fits.all[end->fits.count - 1]);
	if (end->after != NULL)
		end->after->before = end->before;
	if (relays->ends == end)
		relays->ends = end->after;
	else
		end->before->after = end->after;
	relay_forget_causes(end->facts);
	free(end->fits.all);
	free(end);
}
