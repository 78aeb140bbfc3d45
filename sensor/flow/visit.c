#include "sensor/flow/visit.h"

#include "sensor/flow/carry.h"
#include "sensor/secret/content.h"

/* With more names than this, a flow is reassessed by its new ones alone. */
enum { NAMES_REASSESSED = 16 };
/* A flow is stored once it has so many requests more than twice those that it had to keep. */
enum { REQUESTS_PILED_MAX = 64 };
/* A handshake is held as evidence whatever follows it. */
enum { OPENING_PACKETS = 3 };

/* The work on one flow for one packet. */
struct visit {
	struct pipeline *pipeline;
	struct flow *flow;
	struct observer obs;
	struct relay_flow relay;
	bool new_answer;
};

static void
on_answer(void *context, const char *question, const char *aliases, const struct addr *address)
{
	struct visit *visit = context;
	const struct flow_facts *facts = &visit->flow->facts;
	struct answer answer = {facts->id, facts->ended, visit->obs.frame, facts->ends.remote,
	    facts->ends.remote_port, question, aliases, .address = *address};

	if (carry_is_asleep(visit->flow)) {
		publisher_wake(&visit->pipeline->publisher, visit->flow, answer.time);
		publisher_note_change(
		    &visit->pipeline->publisher, visit->flow, visit->pipeline->now);
		answer.flow_id = facts->id;
	}
	/* A tie must be there to be seen in the kept packets. */
	if (!visit->obs.decrypted)
		visit->new_answer |= run_facts_answer(&visit->pipeline->run, &answer);
}

static void
on_spelling(void *context, struct cursor name)
{
	hits_scan_name(((struct visit *)context)->obs.hits, name);
}

static void
begin_visit(struct visit *visit, struct pipeline *pipeline, struct flow *flow)
{
	*visit = (struct visit){pipeline, flow,
	    {&flow->facts, pipeline->totals.frames, flow->hits, visit, on_answer,
	        .spelling = on_spelling, .skips_unread = pipeline->options.skips_unread},
	    {pipeline->relays, &flow->facts, &flow->relay, flow}, false};
	if (flow->relay != NULL || flow->facts.ends.place == PLACE_LOOPBACK ||
	    relays_are_waiting(pipeline->relays)) {
		visit->obs.watcher = &relays_watcher;
		visit->obs.watcher_context = &visit->relay;
	}
	if (keys_in_use(pipeline->options.keys)) {
		visit->obs.keys = pipeline->options.keys;
		visit->obs.keep_keys = pipeline->options.keep_keys;
		visit->obs.routes = &pipeline->routes;
		visit->obs.now = pipeline->now;
	}
}

static void
report_losses(const struct pipeline *pipeline, struct unwrapper *unwrapper)
{
	gap(pipeline, "canary-too-deep", (unwrapper->losses & LOSS_DEPTH) != 0,
	    "packets with data in more than 8 wrappings, which was not searched for canaries");
	gap(pipeline, "canary-too-large", (unwrapper->losses & (LOSS_RATIO | LOSS_MEMORY)) != 0,
	    "packets with compressed data that grew too much or needed too much memory, so was not "
	    "wholly searched for canaries");
	gap(pipeline, "canary-unopened", (unwrapper->losses & LOSS_SHUT) != 0,
	    "packets with an archive that is encrypted, damaged, cut short or packed in a way that "
	    "is not read, so was not wholly searched for canaries");
	unwrapper->losses = 0;
}

static void
end_visit(const struct visit *visit)
{
	if (visit->obs.hits != NULL && visit->obs.hits->unwrapper.losses != 0)
		report_losses(visit->pipeline, &visit->obs.hits->unwrapper);
	if (visit->obs.awaits_keys)
		key_wait_add(&visit->pipeline->key_wait, visit->flow);
	gap(visit->pipeline, "canary-unread", visit->obs.unread && visit->obs.hits != NULL,
	    "packets of streams or requests that could not be followed, so were not wholly "
	    "searched for canaries");
	visit->flow->name_bytes += visit->obs.name_bytes;
	visit->flow->refused |= visit->obs.refused;
	visit->flow->ties |= visit->new_answer;
	limit(visit->pipeline, "unanswered-requests", visit->obs.forgot,
	    "queries or requests whose replies were ignored, with 1,024 more waiting in their "
	    "flow");
}

void
visit_end_flow(struct pipeline *pipeline, struct flow *flow, bool displaced)
{
	struct visit visit;
	uint64_t unseen;

	begin_visit(&visit, pipeline, flow);
	if (flow->waiting_at != 0) {
		/* A key may have been logged since the last round, just before the run ended. */
		keys_poll(pipeline->options.keys);
		flow_resume(flow, &visit.obs);
	}
	unseen = flow_finish(flow, &visit.obs);
	end_visit(&visit);
	key_wait_remove(&pipeline->key_wait, flow);
	abandoned_track(&pipeline->abandoned, flow, displaced);
	if (flow->hits != NULL) {
		lost_places_note(&pipeline->lost_places, flow);
		gap(pipeline, "canary-unseen", unseen > 0,
		    "flows that sent bytes which the capture lacks, so were not searched for "
		    "canaries");
		limit(pipeline, "canary-hits", flow->hits->overflowed,
		    "flows with more than 1,024 canary hits");
	}
	limit(pipeline, "requests-per-flow", (flow->facts.traits & TRAIT_REQUEST_LOST) != 0,
	    "flows with more than 1,000,000 requests, of which the rest have no rows");
	flow_table_remove(pipeline->table, flow);
	publisher_insist(&pipeline->publisher, flow, true);
	if (flow->relay != NULL)
		relays_end(pipeline->relays, flow->relay);
	flow_free(flow);
}

static struct flow *
begin_flow(struct pipeline *pipeline, const struct endpoints *ends, const struct delivery *delivery)
{
	struct flow *flow = flow_new(ends);

	flow->facts.id = pipeline->options.first_flow_id + (int64_t)pipeline->totals.flows++;
	flow->facts.first_frame = delivery->numbers[0];
	flow->facts.started = flow->facts.ended = delivery->frames[0].time;
	if (pipeline->options.canaries != NULL && ends->place == PLACE_WIRE)
		flow->hits =
		    hits_new(pipeline->options.canaries, &flow->facts, &pipeline->unwrap_budget);
	flow_table_insert(pipeline->table, flow, pipeline->now);
	return flow;
}

/*
 * On loopback the end that opened a flow is the local one. Without a SYN, servers have low ports.
 */
static enum side
loopback_sender(const struct pipeline *pipeline, const struct packet *packet)
{
	bool is_tcp = packet->proto == PROTO_TCP;
	struct endpoints ends;

	if (is_tcp && (packet->tcp_flags & TCP_SYN))
		return packet->tcp_flags & TCP_ACK ? SIDE_SERVER : SIDE_CLIENT;
	for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
		flow_endpoints(packet, side, PLACE_LOOPBACK, &ends);
		if (flow_table_find(pipeline->table, &ends) != NULL)
			return side;
	}
	return is_tcp && packet->src_port < packet->dst_port ? SIDE_SERVER : SIDE_CLIENT;
}

static const struct sender *
sender_of(const struct delivery *delivery)
{
	return delivery->frames[0].sender != NULL ? delivery->frames[0].sender
	                                          : &delivery->packet->link.sender;
}

static struct flow *
flow_for(struct pipeline *pipeline, const struct delivery *delivery, enum side *sender)
{
	static const enum place places[] = {[PASSAGE_OUT] = PLACE_WIRE,
	    [PASSAGE_IN] = PLACE_WIRE,
	    [PASSAGE_LOOPBACK] = PLACE_LOOPBACK,
	    [PASSAGE_FIREWALL] = PLACE_FIREWALL,
	    [PASSAGE_SANDBOX] = PLACE_SANDBOX};
	struct endpoints ends;
	struct flow *flow;

	*sender = delivery->passage == PASSAGE_IN ? SIDE_SERVER : SIDE_CLIENT;
	if (delivery->passage == PASSAGE_LOOPBACK)
		*sender = loopback_sender(pipeline, delivery->packet);
	flow_endpoints(delivery->packet, *sender, places[delivery->passage], &ends);
	flow = flow_table_find(pipeline->table, &ends);
	/* Calls that fail in a sandbox have no source to tell them apart, only a process. */
	if (flow != NULL && !flow_is_superseded(flow, delivery->packet, *sender) &&
	    (ends.place != PLACE_SANDBOX || flow->facts.sender.pid == sender_of(delivery)->pid))
		return flow;
	if (flow != NULL)
		visit_end_flow(pipeline, flow, true);
	return begin_flow(pipeline, &ends, delivery);
}

static const char *
interface_of(struct pipeline *pipeline, const struct frame *frame, const struct packet *packet)
{
	return run_facts_interface(&pipeline->run,
	    *packet->link.interface != '\0' ? packet->link.interface : frame->interface);
}

static void
note_first_sent(struct pipeline *pipeline, struct flow *flow, const struct delivery *delivery)
{
	const struct frame *frame = &delivery->frames[0];

	flow->sent = true;
	flow->facts.traits |= TRAIT_UPKEEP;
	flow->facts.interface = interface_of(pipeline, frame, delivery->packet);
	flow->facts.sender = *sender_of(delivery);
	publisher_find_sender(&pipeline->publisher, flow);
}

static void
check_upkeep(const struct pipeline *pipeline, struct flow_facts *facts, const struct packet *packet)
{
	/* What a stopped reset answers is in another flow. */
	bool prompted = facts->packets_in > facts->packets_out || facts->ends.place != PLACE_WIRE;
	bool own_source =
	    upkeep_needs_subnet(packet) && run_facts_is_own(&pipeline->run, &packet->src);
	enum upkeep_answer answer = upkeep_check(pipeline->upkeep, packet, prompted, own_source);

	if (answer == UPKEEP_NO)
		facts->traits &= ~(uint32_t)TRAIT_UPKEEP;
	else if (answer == UPKEEP_UNSEEN)
		facts->traits |= TRAIT_NAME_LOST;
}

/* The cut may lie within the packet, or in what follows it in the frame. */
static bool
could_hide_a_canary(const struct delivery *delivery)
{
	const struct packet *packet = delivery->packet;
	uint32_t cut = delivery->frames[0].length - delivery->frames[0].captured;

	return packet->missing > delivery->unsent_bytes ||
	    (cut > 0 && cut + packet->trailer.left >= CANARY_SIZE_MIN);
}

static void
note_time(struct flow_facts *facts, const struct delivery *delivery)
{
	facts->started = LESSER(facts->started, delivery->frames[0].time);
	facts->ended = GREATER(facts->ended, delivery->frames[delivery->count - 1].time);
}

static void
note_change(struct pipeline *pipeline, struct flow *flow)
{
	if (pipeline->options.live || pipeline->options.has_periods)
		publisher_note_change(&pipeline->publisher, flow, pipeline->now);
}

static void
count_sent(struct pipeline *pipeline, struct flow_facts *facts, const struct frame *frame)
{
	facts->packets_out++;
	facts->bytes_out += frame->length;
	pipeline->totals.frames_out++;
	pipeline->totals.bytes_out += frame->length;
}

static void
note_sent(struct visit *visit, const struct delivery *delivery)
{
	struct pipeline *pipeline = visit->pipeline;
	const struct packet *packet = delivery->packet;
	struct flow_facts *facts = &visit->flow->facts;

	if (!visit->flow->sent)
		note_first_sent(pipeline, visit->flow, delivery);
	if (facts->traits & TRAIT_UPKEEP)
		check_upkeep(pipeline, facts, packet);
	if (packet->malformed)
		facts->traits |= TRAIT_BAD_PACKET;
	else if (packet->header_cut)
		facts->traits |= TRAIT_NAME_LOST;
	if (delivery->passage != PASSAGE_OUT) {
		facts->packets_held += delivery->count;
		return;
	}
	for (size_t i = 0; i < delivery->count; i++) {
		count_sent(pipeline, facts, &delivery->frames[i]);
		/*
		 * The datagram lacks the fragments' own headers, and any that could not be placed.
		 */
		if (delivery->count > 1 || packet->fragment)
			hits_scan(visit->obs.hits,
			    cur_make(delivery->frames[i].data, delivery->frames[i].captured));
	}
	gap(pipeline, "canary-unseen", visit->obs.hits != NULL && could_hide_a_canary(delivery),
	    "packets cut short by the capture, so not wholly searched for canaries");
}

static void
check_place(const struct visit *visit, const struct delivery *delivery, uint64_t sent)
{
	gap(visit->pipeline, "canary-unseen",
	    delivery->is_rest ||
	        (sent > 0 && lost_places_is_continued(&visit->pipeline->lost_places, visit->flow)),
	    "packets that went on from a forgotten flow or datagram, where the search for canaries "
	    "had lost its place");
}

static void
note_received(struct pipeline *pipeline, struct flow *flow, const struct delivery *delivery)
{
	const struct packet *packet = delivery->packet;
	struct flow_facts *facts = &flow->facts;

	if (facts->packets_in == 0 && !flow->sent)
		facts->interface = interface_of(pipeline, &delivery->frames[0], packet);
	/* A source address proves nothing, but one at which a reply arrives is the host's. */
	if (facts->packets_in == 0 && flow->sent && packet->proto < PROTO_ETHER) {
		struct prefix own = prefix_of(&packet->dst, UINT8_MAX);

		pipeline_own_prefix(pipeline, &own);
	}
	for (size_t i = 0; i < delivery->count; i++) {
		facts->packets_in++;
		facts->bytes_in += delivery->frames[i].length;
	}
	limit(pipeline, "neighbours",
	    !upkeep_note_inbound(pipeline->upkeep, packet, flow->stage != STAGE_BRIEF),
	    "packets from neighbours past the first 65,536, to whom DHCP counts as a leak");
}

static void
reassess(const struct pipeline *pipeline, struct flow *flow, size_t known_names)
{
	struct flow_facts view = carry_share(flow);
	bool partial = view.name_count > NAMES_REASSESSED, finding;

	if (partial) {
		view.names += known_names;
		view.name_count -= known_names;
	}
	finding =
	    (partial && flow->finding) || pipeline->sink.is_finding(pipeline->sink.context, &view);
	if (finding && !flow->finding)
		evidence_renew_cap(&flow->evidence);
	flow->finding = finding;
}

static void
keep_evidence(const struct visit *visit, const struct delivery *delivery, enum side sender)
{
	struct pipeline *pipeline = visit->pipeline;
	struct flow *flow = visit->flow;

	for (size_t i = 0; i < delivery->count; i++)
		if (!evidence_keep(&flow->evidence, &delivery->frames[i], delivery->numbers[i],
		        interface_of(pipeline, &delivery->frames[i], delivery->packet),
		        sender == SIDE_CLIENT))
			pipeline->unkept_packets += flow->finding;
	if (flow->evidence.footprint > 2 * EVIDENCE_BYTES_MAX && (flow->finding || flow->ties))
		publisher_insist(&pipeline->publisher, flow, false);
}

static void
store_piled_requests(struct pipeline *pipeline, struct flow *flow)
{
	if (flow->facts.request_count > 2 * flow->requests_kept + REQUESTS_PILED_MAX &&
	    pipeline->sink.request_class != NULL)
		publisher_insist(&pipeline->publisher, flow, false);
}

/* A flow at rest stays for its stragglers. Its packets need not, if they outweigh a second row. */
static void
store_bulky_evidence(struct pipeline *pipeline, struct flow *flow)
{
	if (flow->evidence.footprint > EVIDENCE_BYTES_MAX / 4 && flow->finding &&
	    flow->relay == NULL && flow->facts.ends.proto == PROTO_TCP)
		publisher_offer(&pipeline->publisher, flow);
}

void
visit_make_room(struct pipeline *pipeline)
{
	struct flow *flow;

	while ((flow = flow_table_surplus(pipeline->table)) != NULL) {
		if (flow_has_open_state(flow))
			flow->facts.traits |= TRAIT_EVICTED;
		pipeline->evicted_flows += flow->stage != STAGE_DORMANT;
		visit_end_flow(pipeline, flow, false);
	}
}

/* A flow may be what a proxy makes for a request, and a capture may say who that proxy is. */
static void
note_relaying(
    const struct visit *visit, const struct delivery *delivery, enum side sender, bool first_sent)
{
	const struct packet *packet = delivery->packet;
	const struct sender *named = sender_of(delivery);

	if (packet->proto != PROTO_TCP || !(packet->tcp_flags & TCP_SYN))
		return;
	if (delivery->passage != PASSAGE_LOOPBACK && first_sent && !(packet->tcp_flags & TCP_ACK))
		relays_opened(&visit->relay);
	else if (delivery->passage == PASSAGE_LOOPBACK && sender == SIDE_SERVER && named->pid != 0)
		relays_note_proxy(&visit->relay, named);
}

/*
 * Most packets belong to a connection that has said all that it will, and are only counted. Returns
 * false, with nothing done, if this one might change a verdict or be needed as evidence.
 */
static bool
skim(
    struct pipeline *pipeline, struct flow *flow, const struct delivery *delivery, enum side sender)
{
	const struct packet *packet = delivery->packet;
	struct flow_facts *facts = &flow->facts;
	uint64_t sent;

	if (packet->proto != PROTO_TCP || flow->stage != STAGE_ESTABLISHED || flow->finding ||
	    flow->hits != NULL || flow->relay != NULL || facts->ends.place != PLACE_WIRE ||
	    (facts->traits & TRAIT_UPKEEP) || facts->packets_out < OPENING_PACKETS ||
	    facts->packets_in == 0 || packet->malformed || packet->header_cut ||
	    delivery->count > 1 || carry_has_yet_to_send(flow) ||
	    keys_in_use(pipeline->options.keys) ||
	    !tcp_skim(&flow->tcp, packet, sender, facts, &sent))
		return false;
	note_time(facts, delivery);
	if (sender == SIDE_SERVER) {
		note_received(pipeline, flow, delivery);
	} else {
		count_sent(pipeline, facts, &delivery->frames[0]);
		facts->payload_out += sent - LESSER(sent, delivery->unsent_bytes);
		if (pipeline->publisher.period != 0)
			publisher_note_sent(
			    &pipeline->publisher, flow, packet, &(struct observer){0}, sent);
	}
	note_change(pipeline, flow);
	flow_table_keep_alive(pipeline->table, flow, pipeline->now);
	return true;
}

static void
read_whole(
    struct pipeline *pipeline, struct flow *flow, const struct delivery *delivery, enum side sender)
{
	struct flow_facts *facts = &flow->facts;
	size_t names = facts->name_count, hits = facts->hit_count;
	uint32_t traits = facts->traits;
	bool opening =
	    facts->packets_out + facts->packets_in + facts->packets_held < OPENING_PACKETS;
	bool first_sent = sender == SIDE_CLIENT && !flow->sent, telling;
	bool resumed = sender == SIDE_CLIENT && carry_has_yet_to_send(flow);
	struct visit visit;
	uint64_t sent;

	if (carry_is_asleep(flow))
		publisher_wake(&pipeline->publisher, flow, delivery->frames[0].time);
	begin_visit(&visit, pipeline, flow);
	note_time(facts, delivery);
	if (sender == SIDE_CLIENT)
		note_sent(&visit, delivery);
	else if (delivery->passage == PASSAGE_IN)
		note_received(pipeline, flow, delivery);
	if (visit.obs.watcher != NULL)
		note_relaying(&visit, delivery, sender, first_sent);
	sent = flow_read(flow, delivery->packet, sender, &visit.obs);
	if (delivery->passage == PASSAGE_OUT)
		facts->payload_out += sent - LESSER(sent, delivery->unsent_bytes);
	if (visit.obs.hits != NULL)
		check_place(&visit, delivery, sent);
	if (pipeline->publisher.period != 0 && sender == SIDE_CLIENT)
		publisher_note_sent(&pipeline->publisher, flow, delivery->packet, &visit.obs, sent);
	end_visit(&visit);

	if ((flow->relay != NULL && relays_settle_own(pipeline->relays, flow->relay)) ||
	    first_sent || resumed || visit.obs.refused || facts->traits != traits ||
	    facts->name_count != names || (visit.obs.request_grew && !flow->finding) ||
	    facts->hit_count != hits)
		reassess(pipeline, flow, names);
	if (visit.new_answer || facts->hit_count != hits)
		evidence_renew_cap(&flow->evidence);
	telling = flow->finding || opening || visit.obs.inspected;
	if (telling)
		keep_evidence(&visit, delivery, sender);
	store_piled_requests(pipeline, flow);
	if (flow_shed(flow))
		store_bulky_evidence(pipeline, flow);
	note_change(pipeline, flow);
	flow_table_touch(pipeline->table, flow,
	    telling || visit.obs.held || visit.obs.name_bytes > 0, pipeline->now);
	visit_make_room(pipeline);
}

void
visit_deliver(void *context, const struct delivery *delivery)
{
	enum side sender;
	struct flow *flow = flow_for(context, delivery, &sender);

	if (!skim(context, flow, delivery, sender))
		read_whole(context, flow, delivery, sender);
}

void
visit_resume_flow(struct pipeline *pipeline, struct flow *flow)
{
	size_t names = flow->facts.name_count;
	struct visit visit;

	begin_visit(&visit, pipeline, flow);
	flow_resume(flow, &visit.obs);
	end_visit(&visit);
	if (!visit.obs.awaits_keys)
		key_wait_remove(&pipeline->key_wait, flow);
	reassess(pipeline, flow, names);
	store_piled_requests(pipeline, flow);
	flow_shed(flow);
	note_change(pipeline, flow);
	flow_table_touch(pipeline->table, flow, true, pipeline->now);
}
