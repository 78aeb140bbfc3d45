/* Derives each verdict again from the facts and the table: by its own rules, and by today's. */
#include <inttypes.h>
#include <stdlib.h>

#include "classify/judge/own_name.h"
#include "schema/bundle/packets.h"
#include "schema/bundle/verify/check.h"
#include "schema/store/paths.h"
#include "schema/store/sql.h"
#include "sensor/base/notice.h"

extern const unsigned char bundle_contradictions_sql[];

/* The judgement whose verdicts are being checked. */
struct judgement {
	struct checked_run run;
	int64_t number;
	struct judge *judge; /* of its own edition */
	struct query *replaced, *name;
	struct progress *progress;
	int64_t total; /* flows in all runs */
};

int
check_editions(struct check *check, struct store *st, bool *later, struct error *err)
{
	struct query *query;

	/* A table without the column is of edition 1: SQL then takes the name from the outer query.
	 */
	if (sql_script(st, err,
	        "CREATE TEMP TABLE editions AS SELECT *,"
	        "  typeof(rules) = 'integer' AND typeof(parsers) = 'integer'"
	        "  AND min(rules, parsers) >= 1 AS possible"
	        " FROM (SELECT j.*,"
	        "  (SELECT rules_edition FROM judgements"
	        "   WHERE run_id = j.run_id AND number = j.number) AS rules,"
	        "  (SELECT parsers_edition FROM runs WHERE id = j.run_id) AS parsers"
	        "  FROM (SELECT run_id, number, trust_sni, require_keys FROM judgements) j,"
	        "   (SELECT 1 AS rules_edition, 1 AS parsers_edition))") != 0)
		return -1;
	query = sql_query(st,
	    "SELECT min(rules), min(parsers), max(rules > ? OR parsers > ?) FROM editions"
	    " WHERE possible",
	    "ii", (int64_t)check->by->rules_edition, (int64_t)check->by->parsers_edition);
	if (query_next(query)) {
		check->out->rules_edition = query_int(query, 0);
		check->out->parsers_edition = query_int(query, 1);
		*later = query_int(query, 2) != 0;
	}
	return query_close(query, err);
}

static const char *
shown(const char *text)
{
	return text != NULL ? text : "none";
}

/* Remarks on the first column in which `judge` differs from `flow`, and returns its verdict. */
static enum verdict_kind
compare(struct check *check, const struct judge *judge, const struct stored_flow *flow,
    enum remark_kind kind, const char *which)
{
	struct verdict verdict = judge_flow(judge, &flow->facts);
	struct stored_flow due = stored_flow_of(flow->run_id, &flow->facts, &verdict);
	const struct column *column =
	    columns_differ(TABLE_FLOWS, COLUMN_VERDICT, manifest_format(), flow, &due);
	const char *source =
	    kind == FAULT_VERDICT ? "its facts and the table" : "the rules of this release";
	char scratch[2][COLUMN_TEXT_SIZE];

	if (column == NULL)
		return verdict.kind;
	if (strcmp(column->name, "verdict") == 0 || strcmp(column->name, "reason") == 0)
		check_remark(check, kind, BUNDLE_DATABASE, flow->facts.id,
		    "its %s is stored as %s (%s), but %s give %s (%s)", which, shown(flow->verdict),
		    shown(flow->reason), source, due.verdict, due.reason);
	else
		check_remark(check, kind, BUNDLE_DATABASE, flow->facts.id,
		    "its %s's %s is stored as %s, but %s give %s", which, column->name,
		    shown(column_value(column, flow, scratch[0]).text), source,
		    shown(column_value(column, &due, scratch[1]).text));
	return verdict.kind;
}

static void
check_names(const struct judgement *judgement, const struct flow_facts *facts)
{
	struct verdict whole;

	for (size_t i = 0; i < facts->name_count; i++) {
		struct name_verdict own;

		if (i == 0)
			whole = judge_flow(judgement->judge, facts);
		own = judge_own_name(judgement->judge, facts, i, &whole);
		sql_rebind(judgement->name, "iittt", facts->id, (int64_t)i, own.verdict, own.reason,
		    own.layer);
		if (!query_next(judgement->name)) {
			check_remark(judgement->run.check, FAULT_VERDICT, BUNDLE_DATABASE,
			    facts->id,
			    "the verdict of its name %s does not follow from its facts and the "
			    "table",
			    facts->names[i].text);
			return;
		}
	}
}

static int
check_standing(void *context, const struct stored_flow *flow, struct error *err)
{
	struct judgement *judgement = context;
	struct checked_run *run = &judgement->run;
	struct check *check = run->check;
	int64_t faults = check->out->faults;
	bool was_leak =
	    compare(check, judgement->judge, flow, FAULT_VERDICT, "verdict") == VERDICT_LEAK;
	bool is_leak = run->today != judgement->judge && check->out->faults == faults &&
	    compare(check, run->today, flow, RESERVATION_RULES, "verdict") == VERDICT_LEAK;

	(void)err;
	if (check->out->faults == faults)
		check_names(judgement, &flow->facts);
	is_leak |= check_facts(run, flow);
	check->out->new_leaks += is_leak && !was_leak;
	check->out->canary_hits += (int64_t)flow->facts.hit_count;
	notice_progress(
	    judgement->progress, (uint64_t)++check->out->flows, (uint64_t)judgement->total);
	return 0;
}

static int
check_replaced(void *context, const struct stored_flow *flow, struct error *err)
{
	struct judgement *judgement = context;
	struct query *row = judgement->replaced;
	struct stored_flow earlier;

	(void)err;
	sql_rebind(row, "ii", flow->facts.id, judgement->number);
	if (!query_next(row)) {
		check_remark(judgement->run.check, FAULT_VERDICT, BUNDLE_DATABASE, flow->facts.id,
		    "its verdict under judgement %" PRId64 " is missing", judgement->number);
		return 0;
	}
	earlier = (struct stored_flow){flow->run_id, flow->facts, query_text(row, 0),
	    query_text(row, 1), query_text(row, 2), query_text(row, 3), query_text(row, 4),
	    query_text(row, 5), query_text(row, 6), ""};
	snprintf(earlier.request, sizeof earlier.request, "%s", query_text(row, 7));
	compare(judgement->run.check, judgement->judge, &earlier, FAULT_VERDICT, "earlier verdict");
	return 0;
}

/* No verdict rests on allowed_paths, but it is where a reader with SQL would look. */
static void
check_todays_table(struct checked_run *latest, const struct rule_list *kept)
{
	struct rule_list rules = {0};
	struct error ignored;
	bool same = paths_load(latest->check->bundle.st, &rules, &ignored) == 0 &&
	    rules.count == kept->count;

	for (size_t i = 0; same && i < rules.count; i++) {
		char *one = rule_line(&rules.rules[i]), *other = rule_line(&kept->rules[i]);

		same = strcmp(one, other) == 0;
		free(one);
		free(other);
	}
	if (!same)
		check_remark(latest->check, FAULT_DATABASE, BUNDLE_DATABASE, 0,
		    "allowed_paths is not the table that judged run %" PRId64, latest->id);
	rule_list_free(&rules);
}

enum { RUN_ID, NUMBER, TRUST_SNI, RULES, PARSERS, CUT_OFF, STANDS, IS_LATEST, REQUIRE_KEYS };

static int
check_judgement(struct judgement judgement, const struct query *row, struct error *err)
{
	struct checked_run *run = &judgement.run;
	const struct verifier *by = run->check->by;
	struct store *st = run->check->bundle.st;
	bool trust_sni = query_int(row, TRUST_SNI), stands = query_int(row, STANDS);
	int edition = (int)query_int(row, RULES), status = -1;
	struct rule_list rules = {0};

	run->id = query_int(row, RUN_ID);
	run->parsers_edition = query_int(row, PARSERS);
	run->cut_off = query_int(row, CUT_OFF);
	judgement.number = query_int(row, NUMBER);
	if (paths_load_kept(st, run->id, judgement.number, &rules, err) != 0)
		goto out;
	run->today = judgement.judge = by->new_judge(&rules, trust_sni, edition);
	if (stands && edition < by->rules_edition) {
		run->today = by->new_judge(&rules, trust_sni, by->rules_edition);
		if (stored_inform_judge(st, run->id, run->today, err) != 0)
			goto out;
	}
	if (query_int(row, REQUIRE_KEYS) != 0) {
		judge_require_keys(judgement.judge);
		judge_require_keys(run->today);
	}
	if (stored_inform_judge(st, run->id, judgement.judge, err) != 0 ||
	    (stands && check_canaries(run, err) != 0))
		goto out;
	status = stored_each_flow(
	    st, run->id, stands ? check_standing : check_replaced, &judgement, err);
	run->check->out->runs += stands;
	if (stands && query_int(row, IS_LATEST))
		check_todays_table(run, &rules);
out:
	if (run->today != judgement.judge)
		judge_free(run->today);
	judge_free(judgement.judge);
	rule_list_free(&rules);
	canaries_free(run->canaries);
	map_free(&run->lacking, NULL);
	return status;
}

static int
check_contradictions(struct check *check, struct error *err)
{
	struct query *found =
	    sql_query(check->bundle.st, (const char *)bundle_contradictions_sql, "");

	while (query_next(found))
		check_remark(check, FAULT_DATABASE, BUNDLE_DATABASE, 0, "%s", query_text(found, 0));
	return query_close(found, err);
}

int
check_verdicts(struct check *check, struct error *err)
{
	struct store *st = check->bundle.st;
	struct progress progress = {.label = "verdicts"};
	struct judgement blank = {.run.check = check, .progress = &progress};
	struct query *judgements;
	int status = 0;

	if (sql_script(st, err,
	        "CREATE TEMP TABLE cut_off_runs AS SELECT DISTINCT run_id FROM capture_gaps"
	        " WHERE period = -1 OR kind = 'still-running';"
	        "CREATE TEMP TABLE known_answers AS SELECT flow_id, question, aliases,"
	        " ifnull(address, '') AS address, server_addr FROM answers;"
	        "CREATE INDEX temp.known_by_flow ON known_answers (flow_id)") != 0 ||
	    sql_int(st, err, &blank.total, "SELECT count(*) FROM flows", "") != 0 ||
	    sql_int(st, err, &check->out->flows_without_keys,
	        "SELECT count(*) FROM flows f WHERE decrypted IN ('all', 'part')"
	        " AND id IN (SELECT flow_id FROM packets)"
	        " AND (id NOT IN (SELECT flow_id FROM kept_keys)"
	        "  OR proto = 'udp' AND ' ' || traits || ' ' LIKE '% moved %')",
	        "") != 0 ||
	    check_contradictions(check, err) != 0)
		return -1;
	blank.run.packets = packets_of_flow(st);
	blank.run.next_kept =
	    sql_query(st, "SELECT flow_id FROM packets WHERE flow_id >= ? ORDER BY flow_id", "");
	blank.run.next_kept_id = INT64_MIN;
	blank.run.keys =
	    sql_query(st, "SELECT lines FROM kept_keys WHERE run_id = ? AND flow_id = ?", "");
	blank.run.answers = sql_query(st,
	    "SELECT question, aliases, address, server_addr FROM known_answers WHERE flow_id = ?",
	    "");
	blank.replaced = sql_query(st,
	    "SELECT verdict, reason, name, layer, path, doubt, canaries, ifnull(request, '')"
	    " FROM earlier_verdicts"
	    " WHERE flow_id = ? AND judgement = ?",
	    "");
	blank.name = sql_query(st,
	    "SELECT 1 FROM names WHERE flow_id = ? AND position = ?"
	    " AND (own_verdict, own_reason, own_layer) IS (?, ?, ?)",
	    "");
	/* Whatever this leaves out is a contradiction. */
	judgements = sql_query(st,
	    "SELECT id, number, trust_sni, rules, parsers, id IN cut_off_runs, number = judgement,"
	    " id = (SELECT max(id) FROM scope_runs), require_keys"
	    " FROM editions JOIN runs ON id = run_id"
	    " WHERE id IN (SELECT id FROM scope_runs) AND number BETWEEN 1 AND judgement"
	    " AND possible ORDER BY id, number",
	    "");
	while (status == 0 && query_next(judgements))
		status = check_judgement(blank, judgements, err);
	status |= query_close(judgements, err);
	status |= query_close(blank.replaced, err);
	status |= query_close(blank.name, err);
	status |= query_close(blank.run.answers, err);
	status |= query_close(blank.run.keys, err);
	status |= query_close(blank.run.next_kept, err);
	return status | query_close(blank.run.packets, err);
}
