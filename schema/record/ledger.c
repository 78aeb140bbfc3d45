#include "schema/record/ledger.h"

#include <stdlib.h>

#include "sensor/base/memory.h"

/* What a flow's memo holds: that it is stored, and what was last announced of it. */
enum {
	MEMO_STORED = 1,
	MEMO_KIND_AT = 1,
	MEMO_KIND_MASK = 7,
	MEMO_REASON_AT = 4,
	MEMO_HITS_AT = 10,
	MEMO_EXPECTED = 1 << 29,
	MEMO_DOUBTED = 1 << 30
};

/* A name's memo holds what was last stored of its own verdict. */
enum { NAME_OFFENDS = 1 };

static const struct {
	uint64_t packets, bytes;
	const char *detail;
} caps[EVIDENCE_CLASSES] = {
    [EVIDENCE_PAYLOAD] = {200000, 256 * MIB,
        "packets of findings not kept, past 200,000 packets or 256 MiB"},
    [EVIDENCE_CONTACT] = {10000, 16 * MIB,
        "packets of findings without payload not kept, past 10,000 packets or 16 MiB"},
    [EVIDENCE_LOOKUP] = {50000, 16 * MIB,
        "packets of lookups not kept, past 50,000 packets or 16 MiB"},
};

/* Bytes are found missing when their flow ends, which a file's windows do not wait for. */
static int64_t
period_of_gap(const struct ledger *ledger, const char *kind)
{
	return ledger->scheduled && strcmp(kind, "canary-unseen") == 0 ? PERIOD_THROUGHOUT
	                                                               : ledger->period;
}

static void
tell_gap(const struct ledger *ledger, const struct told_gap *gap)
{
	if (ledger->listener.gap != NULL)
		ledger->listener.gap(ledger->listener.context, gap);
}

void
ledger_store_gap(struct ledger *ledger, const struct told_gap *gap, int64_t period)
{
	rows_add(&ledger->rows, ROW_GAP, "ttii", gap->kind, gap->detail, period,
	    (int64_t)LESSER(gap->count, INT64_MAX));
	tell_gap(ledger, gap);
}

void
ledger_flush(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->tally_count; i++) {
		struct tally *tally = &ledger->tallies[i];
		int64_t count = (int64_t)LESSER(tally->count, INT64_MAX);

		if (tally->is_gap)
			ledger_store_gap(ledger,
			    &(struct told_gap){tally->kind, tally->detail, tally->count, 0},
			    period_of_gap(ledger, tally->kind));
		else
			rows_add(
			    &ledger->rows, ROW_LIMIT, "tti", tally->kind, tally->detail, count);
		free(tally->kind);
		free(tally->detail);
	}
	ledger->tally_count = 0;
}

static void
add_to_tally(
    struct ledger *ledger, bool is_gap, const char *kind, uint64_t count, const char *detail)
{
	if (count == 0)
		return;
	for (size_t i = 0; i < ledger->tally_count; i++) {
		struct tally *tally = &ledger->tallies[i];

		if (tally->is_gap == is_gap && strcmp(tally->kind, kind) == 0 &&
		    strcmp(tally->detail, detail) == 0) {
			tally->count += count;
			return;
		}
	}
	if (ledger->tally_count == TALLIES_MAX)
		ledger_flush(ledger);
	ledger->tallies[ledger->tally_count++] =
	    (struct tally){mem_string(kind), mem_string(detail), is_gap, count};
}

void
ledger_gap(void *ledger, const char *kind, uint64_t count, const char *detail)
{
	add_to_tally(ledger, true, kind, count, detail);
}

static void
on_earlier_gap(void *ledger, uint32_t period, const char *kind, const char *detail)
{
	ledger_store_gap(ledger, &(struct told_gap){kind, detail, 1, 0}, period);
}

static void
ledger_limit(void *ledger, const char *kind, uint64_t count, const char *detail)
{
	add_to_tally(ledger, false, kind, count, detail);
}

static bool
is_worth_evidence(const struct flow_facts *facts, const struct verdict *verdict)
{
	return facts->hit_count > 0 ||
	    (verdict->kind != VERDICT_NONE && verdict->kind != VERDICT_ALLOWED);
}

static bool
on_is_finding(void *context, const struct flow_facts *facts)
{
	const struct ledger *ledger = context;
	struct verdict verdict = judge_flow(ledger->judge, facts);

	return is_worth_evidence(facts, &verdict) || verdict.may_cause_leak;
}

static void
store_packets(struct ledger *ledger, const struct flow_update *update, enum evidence_class class)
{
	for (const struct kept_packet *packet = update->packets; packet != NULL;
	     packet = packet->next) {
		if (ledger->kept[class].packets >= caps[class].packets ||
		    ledger->kept[class].bytes >= caps[class].bytes) {
			ledger_limit(ledger, "evidence-per-run", 1, caps[class].detail);
			continue;
		}
		rows_packet(&ledger->rows, update->facts->id, packet);
		ledger->kept[class].packets++;
		ledger->kept[class].bytes += packet->captured;
	}
}

static uint32_t
name_memo(const struct name_verdict *own)
{
	return (own->offends ? NAME_OFFENDS : 0) | own->number << 1;
}

/* Whether the flow's finding, or that of another of its names, has told of this text. */
static bool
is_told(const struct stored_flow *flow, const char *text)
{
	for (size_t i = 0; i < flow->facts.name_count; i++)
		if (flow->facts.names[i].memo & NAME_OFFENDS &&
		    strcmp(flow->facts.names[i].text, text) == 0)
			return true;
	return false;
}

/* Stores the names that changed, and announces each new offender but `told`, which may be NULL. */
static void
store_names(struct ledger *ledger, const struct stored_flow *flow, const struct verdict *whole,
    const char *told, bool again)
{
	for (size_t i = 0; i < flow->facts.name_count; i++) {
		struct stated_name *name = &flow->facts.names[i];
		struct name_verdict own = judge_own_name(ledger->judge, &flow->facts, i, whole);
		uint32_t memo = name_memo(&own);

		if (name->changed || name->memo != memo)
			rows_name(&ledger->rows, &flow->facts, i, &own, again);
		if (own.offends && name->memo != memo && whole->kind == VERDICT_LEAK &&
		    ledger->listener.finding != NULL &&
		    (told == NULL || strcmp(told, name->text) != 0) && !is_told(flow, name->text)) {
			struct stored_flow later =
			    stored_flow_by_name(flow, name->text, own.reason);

			ledger->listener.finding(ledger->listener.context, &later);
		}
		name->memo = memo;
	}
}

static void
note_for_next_run(
    struct ledger *ledger, const struct flow_update *update, const struct verdict *verdict)
{
	tie_uses_note(&ledger->uses, update->facts, verdict);
	if (verdict->unsettled && !update->final)
		ledger->unsettled_at = GREATER(ledger->unsettled_at, update->facts->ended);
}

static enum flow_receipt
on_flow(void *context, const struct flow_update *update)
{
	struct ledger *ledger = context;
	const struct flow_facts *facts = update->facts;
	struct verdict verdict = judge_flow(ledger->judge, facts);
	bool finding = is_worth_evidence(facts, &verdict);
	uint32_t before = *update->memo & ~(uint32_t)MEMO_DOUBTED;
	bool was_doubted = *update->memo & MEMO_DOUBTED;
	struct stored_flow flow;

	if (verdict.unsettled && !update->overdue)
		return RECEIPT_LATER;
	*update->memo = MEMO_STORED | (uint32_t)verdict.kind << MEMO_KIND_AT |
	    (uint32_t)verdict.reason << MEMO_REASON_AT | (uint32_t)facts->hit_count << MEMO_HITS_AT;
	ledger->leaks += verdict.kind == VERDICT_LEAK;
	ledger->leaks -= (before >> MEMO_KIND_AT & MEMO_KIND_MASK) == VERDICT_LEAK;
	flow = stored_flow_of(ledger->rows.run_id, facts, &verdict);
	if (flow.canaries != NULL)
		*update->memo |= MEMO_EXPECTED;
	if (finding && ledger->listener.finding != NULL && *update->memo != before)
		ledger->listener.finding(ledger->listener.context, &flow);
	rows_flow(&ledger->rows, &flow, before & MEMO_STORED);
	store_names(ledger, &flow, &verdict, *update->memo != before ? flow.name : NULL,
	    before & MEMO_STORED);
	if (flow.doubt != NULL && !was_doubted)
		tell_gap(ledger,
		    &(struct told_gap){
		        flow.doubt, "a flow whose verdict is in doubt", 1, facts->id});
	if (flow.doubt != NULL || was_doubted)
		*update->memo |= MEMO_DOUBTED;
	if (ledger->may_be_followed)
		note_for_next_run(ledger, update, &verdict);
	/* An expected hit is no finding, and its flow holds the user's own key to the model. */
	if (finding && facts->key_log != NULL &&
	    (flow.canaries == NULL || verdict.kind != VERDICT_ALLOWED))
		rows_add(&ledger->rows, ROW_KEYS, "it", facts->id, facts->key_log);
	if (finding)
		store_packets(ledger, update,
		    facts->payload_out > 0 || facts->name_count > 0 ? EVIDENCE_PAYLOAD
		                                                    : EVIDENCE_CONTACT);
	else if (update->ties || verdict.may_cause_leak)
		store_packets(ledger, update, EVIDENCE_LOOKUP);
	writer_boundary(ledger->rows.writer);
	return finding || update->ties || verdict.may_cause_leak ? RECEIPT_PACKETS : RECEIPT_FACTS;
}

static void
on_answer(void *context, const struct answer *answer)
{
	struct ledger *ledger = context;
	struct answer row = *answer;

	if (answer->repeats != 0) {
		rows_repeat(&ledger->rows, answer);
		return;
	}
	row.by_system = judge_is_system_resolver(ledger->judge, answer);
	rows_answer(&ledger->rows, &row);
	if (!judge_add_answer(ledger->judge, answer))
		ledger_gap(ledger, "tie-limit", 1,
		    "DNS answers that tied no address, because the table of ties was full");
	writer_boundary(ledger->rows.writer);
}

static void
on_own_prefix(void *context, const struct prefix *prefix, uint64_t frame)
{
	struct ledger *ledger = context;
	char text[PREFIX_TEXT_SIZE];

	rows_add(&ledger->rows, ROW_OWN_PREFIX, "ti", prefix_format(prefix, text), (int64_t)frame);
	judge_add_own_prefix(ledger->judge, prefix, frame);
}

static void
on_activity(void *context, const struct activity *activity)
{
	rows_activity(&((struct ledger *)context)->rows, activity);
}

static uint64_t
on_request_class(void *context, const struct request *request)
{
	return judge_request_class(((const struct ledger *)context)->judge, request);
}

struct pipeline_sink
ledger_sink(struct ledger *ledger)
{
	return (struct pipeline_sink){ledger, on_is_finding, on_flow, on_answer, on_own_prefix,
	    on_activity, ledger_gap, ledger_limit, on_request_class, on_earlier_gap};
}

void
ledger_begin_anew(struct ledger *ledger, int64_t run_id)
{
	ledger->rows.run_id = run_id;
	ledger->leaks = 0;
	memset(ledger->kept, 0, sizeof ledger->kept);
	tie_uses_free(&ledger->uses);
}
