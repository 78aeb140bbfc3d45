/* Feeds a flow's kept packets through the pipeline again, for compare.c to hold against its row. */
#include <stdlib.h>

#include "schema/bundle/packets.h"
#include "schema/bundle/verify/compare.h"
#include "schema/store/sql.h"
#include "sensor/base/memory.h"
#include "sensor/flow/evidence.h"

enum { PARSERS_WITH_PPP = 2 };

static enum flow_receipt
take_flow(void *context, const struct flow_update *update)
{
	struct trial *trial = context;

	if (!trial->closed && (update->final || trial->cut_off))
		compare_flow(trial, update->facts);
	return RECEIPT_FACTS;
}

static char *
answer_text(const char *question, const char *aliases, const char *address, const char *server)
{
	return mem_printf("%s -> %s%s%s from %s", question, aliases, *aliases != '\0' ? " " : "",
	    address, server);
}

static void
take_answer(void *context, const struct answer *answer)
{
	struct trial *trial = context;
	char address[ADDR_TEXT_SIZE], server[ADDR_TEXT_SIZE];
	char *text = answer_text(answer->question, answer->aliases,
	    addr_format(&answer->address, address), addr_format(&answer->server, server));

	map_add(&trial->answers, text, strlen(text), NULL);
	free(text);
}

/* A made-up answer would tie an address to an allowed name. */
static void
check_answers(struct trial *trial)
{
	struct query *stored = trial->run->answers;

	sql_rebind(stored, "i", trial->stored->id);
	while (query_next(stored)) {
		char *text = answer_text(query_text(stored, 0), query_text(stored, 1),
		    query_text(stored, 2), query_text(stored, 3));

		if (map_find(&trial->answers, text, strlen(text)) == NULL)
			differs(trial, IMPOSSIBLE, 0,
			    "none of its packets holds its stored answer %s", text);
		free(text);
	}
}

static bool
keep_nothing(void *context, const struct flow_facts *facts)
{
	(void)context;
	(void)facts;
	return false;
}

static void
ignore_prefix(void *context, const struct prefix *prefix, uint64_t frame)
{
	(void)context;
	(void)prefix;
	(void)frame;
}

static void
ignore_activity(void *context, const struct activity *activity)
{
	(void)context;
	(void)activity;
}

static void
ignore_shortfall(void *context, const char *kind, uint64_t count, const char *detail)
{
	(void)context;
	(void)kind;
	(void)count;
	(void)detail;
}

/* The first edition made one flow of all PPP inside PKTAP, which today would be many. */
static void
decode(struct trial *trial, const struct frame *frame, struct packet *packet)
{
	packet_decode(frame, packet);
	if (!packet->link.ppp || trial->run->parsers_edition >= PARSERS_WITH_PPP)
		return;
	packet_forget_ppp(frame, packet);
	if (!trial->has_unread_ppp)
		check_remark(trial->run->check, RESERVATION_PARSERS, BUNDLE_DATABASE,
		    trial->stored->id,
		    "its frames are stored as unreadable. Since it was recorded, the parsers read "
		    "PPP");
	trial->has_unread_ppp = true;
}

/* How far the kept packets of a stream go without a hole, for the client and for the server. */
struct coverage {
	uint32_t next[2];
	size_t heard; /* the last of them that had bytes of the server */
	uint64_t size;
};

static bool
is_at_cap(const struct trial *trial, const struct coverage *kept)
{
	return trial->capped_at == 0 &&
	    (trial->packets >= EVIDENCE_PACKETS_MAX || kept->size >= EVIDENCE_BYTES_MAX);
}

static void
find_holes(struct trial *trial, const struct packet *packet, struct coverage *kept)
{
	const struct endpoints *ends = &trial->stored->ends;
	bool is_server =
	    packet->src_port == ends->remote_port && addr_equal(&packet->src, &ends->remote);
	uint32_t *next = &kept->next[is_server], end = packet->seq + (uint32_t)packet->payload.left;
	bool is_ahead = (int32_t)(packet->seq - *next) > 0;

	if (packet->tcp_flags & TCP_SYN) {
		*next = end + 1;
	} else if (is_ahead && packet->payload.left > 0) {
		if (is_server && trial->deaf_from == 0)
			trial->deaf_from = kept->heard + 1;
		if (!is_server && is_at_cap(trial, kept))
			trial->capped_at = trial->packets;
	} else if (!is_ahead && (int32_t)(end - *next) > 0) {
		*next = end;
		kept->heard = is_server ? trial->packets : kept->heard;
	}
}

/* Looks the packets over, to learn how much they can be asked to show. */
static void
survey(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored;
	struct stored_packet kept;
	struct packet packet;
	struct coverage coverage = {0};
	bool cut = false;

	sql_rebind(trial->run->packets, "i", stored->id);
	while (packets_next(trial->run->packets, &kept)) {
		trial->frames = mem_grow(trial->frames, trial->packets, sizeof *trial->frames);
		trial->frames[trial->packets++] = (uint64_t)kept.number;
		decode(trial, &kept.frame, &packet);
		if ((uint64_t)kept.number < stored->first_frame && !packet.fragment)
			differs(
			    trial, IMPOSSIBLE, 0, "it has a packet from before its first frame");
		cut |= kept.frame.captured < kept.frame.length;
		trial->fragments |= packet.fragment;
		coverage.size += kept.frame.captured;
		if (packet.proto == PROTO_TCP)
			find_holes(trial, &packet, &coverage);
	}
	if (is_at_cap(trial, &coverage))
		trial->capped_at = trial->packets;
	trial->from_start =
	    trial->packets > 0 && trial->frames[0] == stored->first_frame && !trial->continued;
	trial->whole = trial->from_start && !cut && !trial->fragments &&
	    trial->packets == packet_count(stored) &&
	    !(stored->traits & (TRAIT_EVICTED | TRAIT_NAME_LOST));
}

/* NULL unless the run kept the flow's keys. */
static struct keys *
kept_keys(const struct checked_run *run, int64_t flow_id)
{
	struct key_text text = {0};
	struct keys *keys;

	sql_rebind(run->keys, "ii", run->id, flow_id);
	if (!query_next(run->keys))
		return NULL;
	keys = keys_new();
	keys_feed(keys, &text, query_blob(run->keys, 0));
	keys_end_text(keys, &text);
	return keys;
}

/* Most flows of a flood have none, and are spared a search. */
static bool
may_have_packets(struct checked_run *run, int64_t flow_id)
{
	if (flow_id > run->next_kept_id) {
		sql_rebind(run->next_kept, "i", flow_id);
		run->next_kept_id =
		    query_next(run->next_kept) ? query_int(run->next_kept, 0) : INT64_MAX;
	}
	return flow_id >= run->next_kept_id;
}

static void
replay(struct trial *trial, bool skips_unread)
{
	struct checked_run *run = trial->run;
	const struct flow_facts *stored = trial->stored;
	struct pipeline_options options = {.first_flow_id = 1,
	    .canaries = run->canaries,
	    .live = trial->cut_off,
	    .skips_unread = skips_unread};
	const struct pipeline_sink sink = {trial, keep_nothing, take_flow, take_answer,
	    ignore_prefix, ignore_activity, ignore_shortfall, ignore_shortfall, NULL, NULL};
	struct pipeline *pipeline;
	struct stored_packet kept;
	struct packet packet;

	/* One flow's packets are only a part of a connection that moved. */
	if (!(stored->traits & TRAIT_MOVED) || stored->ends.proto != PROTO_UDP)
		options.keys = kept_keys(run, stored->id);
	pipeline = pipeline_new(&options, &sink);
	for (sql_rebind(run->packets, "i", stored->id); packets_next(run->packets, &kept);) {
		decode(trial, &kept.frame, &packet);
		pipeline_feed(pipeline, &kept.frame, &packet, kept.passage);
	}
	/* Ending a flow reads what its parsers held back, which an open one was stored without. */
	if (trial->cut_off)
		pipeline_set_period(pipeline, 0);
	trial->closed = trial->cut_off;
	pipeline_finish(pipeline);
	pipeline_free(pipeline);
	keys_free(options.keys);
}

/* On loopback the server's packets are not counted. */
static bool
may_lack_server_packets(const struct trial *trial)
{
	return trial->deaf_from != 0 &&
	    (trial->packets < packet_count(trial->stored) ||
	        trial->stored->ends.place == PLACE_LOOPBACK);
}

/*
 * A hole in a server's greeting is either a loss, behind which the run heard nothing, or bytes that
 * it passed over and did not keep. The facts must agree with one of these readings.
 */
static void
try_each_reading(struct trial *trial)
{
	trial->tentative = !trial->faulted && may_lack_server_packets(trial);
	replay(trial, false);
	if (trial->tentative && trial->faulted) {
		trial->tentative = trial->faulted = trial->closed = false;
		replay(trial, true);
	}
	trial->tentative = false;
}

bool
check_facts(struct checked_run *run, const struct stored_flow *flow)
{
	struct trial trial = {.run = run,
	    .stored = &flow->facts,
	    .cut_off = run->cut_off || (flow->facts.traits & TRAIT_HANDED_ON),
	    .continued = flow->facts.traits & TRAIT_CONTINUED};

	if (!may_have_packets(run, flow->facts.id))
		return false;
	survey(&trial);
	if (trial.packets == 0)
		return false;
	try_each_reading(&trial);
	if (trial.whole)
		check_answers(&trial);
	run->check->out->flows_with_packets++;
	run->check->out->canary_hits_found += (int64_t)trial.hits_found;
	map_free(&trial.answers, NULL);
	free(trial.frames);
	return trial.is_leak;
}
