#include "schema/ship/outgoing.h"

#include <stdlib.h>

#include "schema/store/dbfile.h"
#include "schema/store/sql.h"
#include "sensor/base/hash.h"
#include "sensor/base/timestamp.h"

#define BATCH_SIZE (8 * MIB)
/* By default, ClickHouse refuses an INSERT that touches more partitions than this. */
enum { BATCH_RUNS = 100 };

/*
 * A version's bits, from the top: the sensor ended the run; its progress; the judgement; it has a
 * result. Progress is the frames, so a copy that was taken on the way never replaces what came
 * later. Once the run has ended, it is when it was last judged again, since each database numbers
 * its own judgements.
 */
enum { VERSION_SETTLED = 1, JUDGEMENT_AT = 1, PROGRESS_AT = 19, ENDED_AT = 62 };
#define BELOW_PROGRESS ((UINT64_C(1) << PROGRESS_AT) - 1)

/* A column's name ends in one of these where its value is to be converted. */
#define TIME(value, name) value " AS \"" name "@\""
#define USEC(value, name) value " AS \"" name "%\""
#define LIST(value, from, name)                                                                    \
	"(SELECT group_concat(hex(" value ")) FROM " from ") AS \"" name "[\""
/* A merged run's may be anything, and one that the server refuses would hold up all other runs. */
#define COUNT(name) "max(CAST(" name " AS INTEGER), 0) AS " name

/* clang-format off */
#define DISTINCT_LIST(value, from, name) \
	"(SELECT group_concat(DISTINCT hex(" value ")) FROM " from ") AS \"" name "[\""
#define FLOW_COLUMNS \
	"f.id - ?2 + 1 AS number, f.id AS id, " \
	TIME("started_at", "started_at") ", " USEC("started_at", "started_usec") ", " \
	TIME("ended_at", "ended_at") ", " USEC("ended_at", "ended_usec") "," \
	" interface, proto, local_addr, local_port, remote_addr, remote_port, name, packets_out," \
	" bytes_out, payload_out, packets_in, bytes_in, packets_held, place, opener, traits, verdict," \
	" reason, layer, path, doubt, request, uid, pid, program, origin, caused_by, asked_by," \
	" decrypted, unsearched, canaries, " \
	DISTINCT_LIST("canary", "canary_hits WHERE flow_id = f.id", "canary_hits") ", " \
	DISTINCT_LIST("n.name", "names n WHERE f.verdict = 'leak' AND n.flow_id = f.id AND own_verdict = 'leak'", \
	    "offending_names")

/* The first column of each is what the bookmark takes. */
static const char new_flows[] =
    "SELECT f.id - ?2 + 1, " FLOW_COLUMNS " FROM flows f WHERE f.id >= ?2 + ?3 AND f.id <= ?4"
    " AND +run_id = ?1 ORDER BY f.id";
static const char changed_flows[] =
    "SELECT c.number, " FLOW_COLUMNS " FROM flow_changes c CROSS JOIN flows f ON f.id = c.flow_id"
    " WHERE c.run_id = ?1 AND c.number > ?4 AND f.id < ?2 + ?3 ORDER BY c.number";

/* Asked for each verdict, since the index then answers at once. */
static const char last_flow[] =
    "WITH RECURSIVE v(verdict) AS (SELECT min(verdict) FROM flows WHERE run_id = ?1 UNION ALL"
    " SELECT (SELECT min(verdict) FROM flows WHERE run_id = ?1 AND verdict > v.verdict)"
    " FROM v WHERE verdict IS NOT NULL)"
    " SELECT max((SELECT max(id) FROM flows WHERE run_id = ?1 AND verdict = v.verdict)) FROM v";

static const char flow_prefix[] =
    "SELECT host, uuid AS run_uuid, " TIME("ifnull(started_at, '')", "run_started_at") ", ?2 AS version"
    " FROM runs WHERE id = ?1";

static const char run_row[] =
    "WITH g AS MATERIALIZED (SELECT * FROM gaps WHERE run_id = ?1)"
    " SELECT uuid, id, host, source, live, round, agent, controls, note, "
    TIME("ifnull(started_at, '')", "started_at") ", " TIME("ended_at", "ended_at") ","
    COUNT("frames") ", " COUNT("frames_out") ", " COUNT("dropped") ","
    " coverage, sensor_version, follows, judgement, result, "
    LIST("kind", "g", "gap_kinds") ", " LIST("detail", "g", "gap_details") ","
    " '[' || ifnull((SELECT group_concat(max(CAST(count AS INTEGER), 0)) FROM g), '') || ']' AS gap_counts,"
    " ?2 AS alive, ?3 AS version, ?4 AS stamp, ?5 AS flows_passed, ?6 AS changes_passed, ?7 AS complete"
    " FROM runs WHERE id = ?1";

/* Files that are still being read have no times yet, and their changes are not listed. */
static const char run_state[] =
    "SELECT id, first_flow_id, result <> 'running', judgement, frames,"
    " (SELECT min(kind) FROM capture_gaps WHERE run_id = r.id"
    "  AND kind IN ('sensor-died', 'merged-unfinished', 'still-running')),"
    " ifnull((SELECT judged_at FROM judgements WHERE run_id = r.id AND number = r.judgement), '')"
    "  || ifnull(note, ''),"
    " (SELECT max(judged_at) FROM judgements WHERE run_id = r.id AND number > 1)"
    " FROM runs r WHERE uuid = ? AND (live OR result <> 'running')";
/* clang-format on */

struct run {
	int64_t id, first_flow_id;
	uint64_t version, stamp;
	bool is_running, has_died;
};

bool
outgoing_is_full(const struct batch *batch)
{
	return batch->flows.size + batch->runs.size >= BATCH_SIZE || batch->run_count >= BATCH_RUNS;
}

static void
add_escaped(struct buffer *out, const char *text)
{
	for (;; text++) {
		size_t size = strcspn(text, "\\\t\n\r");

		buffer_add(out, text, size);
		if (*(text += size) == '\0')
			return;
		buffer_printf(out, "\\x%02x", *text);
	}
}

/* From texts in hex, with commas in between. */
static void
add_list(struct buffer *out, const char *hex)
{
	buffer_add_text(out, hex != NULL ? "['" : "[");
	for (const char *at = hex; at != NULL && *at != '\0'; at += *at == ',' ? 1 : 2)
		if (*at == ',')
			buffer_add_text(out, "','");
		else
			buffer_printf(out, "\\x%.2s", at);
	buffer_add_text(out, hex != NULL ? "']" : "]");
}

/* A DateTime has whole seconds, and ends in 2106. */
static void
add_time(struct buffer *out, const char *text, bool fraction)
{
	enum { DAY_SIZE = 10, SECOND_SIZE = 19, FRACTION_SIZE = 6, WHOLE_SIZE = 27 };

	if (strlen(text) != WHOLE_SIZE || strspn(text, "0123456789-:.TZ") != WHOLE_SIZE)
		text = "1970-01-01T00:00:00.000000Z";
	else if (strcmp(text, "2105") > 0)
		text = "2105-01-01T00:00:00.000000Z";
	if (fraction) {
		const char *digits = text + SECOND_SIZE + 1;
		size_t zeros = LESSER(strspn(digits, "0"), FRACTION_SIZE - 1U);

		buffer_add(out, digits + zeros, FRACTION_SIZE - zeros);
		return;
	}
	buffer_add(out, text, SECOND_SIZE);
	out->data[out->size - SECOND_SIZE + DAY_SIZE] = ' ';
}

/* Adds the names from column `first` on, each with a comma behind it, and notes their marks. */
static void
read_names(const struct query *query, int first, struct buffer *names, struct buffer *marks)
{
	for (int i = first; i < query_columns(query); i++) {
		const char *name = query_column_name(query, i);
		size_t size = strcspn(name, "@%[");

		buffer_printf(names, "%.*s,", (int)size, name);
		buffer_add(marks, name + size, 1);
	}
}

static void
add_values(struct buffer *out, const struct query *query, int first, const struct buffer *marks)
{
	for (size_t i = 0; i < marks->size; i++) {
		const char *text = query_text(query, first + (int)i);

		if (marks->data[i] == '[')
			add_list(out, text);
		else if (text == NULL)
			buffer_add_text(out, "\\N");
		else if (marks->data[i] != '\0')
			add_time(out, text, marks->data[i] == '%');
		else
			add_escaped(out, text);
		buffer_add(out, "\t", 1);
	}
}

/* The columns and values that a row begins with. */
struct prefix_values {
	struct buffer names, values;
};

/* Closes the query. */
static int
read_prefix(struct query *query, struct prefix_values *out, struct error *err)
{
	struct buffer marks = {0};

	if (query_next(query)) {
		read_names(query, 0, &out->names, &marks);
		add_values(&out->values, query, 0, &marks);
	}
	buffer_free(&marks);
	return query_close(query, err);
}

static void
begin_row(struct buffer *out, const char *table, struct prefix_values *prefix)
{
	if (out->size == 0)
		buffer_printf(out, "INSERT INTO egress.%s (%.*s) FORMAT TabSeparated\n", table,
		    (int)prefix->names.size - 1, buffer_text(&prefix->names));
	buffer_add(out, prefix->values.data, prefix->values.size);
}

/* `limit` is the query's ?4, and `passed` one of the bookmark's members. */
static int
add_flows(struct store *st, const char *sql, const struct run *run, const struct bookmark *mark,
    int64_t limit, uint64_t *passed, struct batch *batch, struct error *err)
{
	struct query *query = sql_query(
	    st, sql, "iiii", run->id, run->first_flow_id, (int64_t)mark->flows_passed, limit);
	struct prefix_values prefix = {0};
	struct buffer marks = {0};
	int status = read_prefix(
	    sql_query(st, flow_prefix, "ii", run->id, (int64_t)run->version), &prefix, err);

	read_names(query, 1, &prefix.names, &marks);
	while (status == 0 && !outgoing_is_full(batch) && query_next(query)) {
		*passed = (uint64_t)query_int(query, 0);
		begin_row(&batch->flows, "flow_rows", &prefix);
		add_values(&batch->flows, query, 1, &marks);
		batch->flows.data[batch->flows.size - 1] = '\n';
		batch->flow_count++;
	}
	buffer_free(&marks);
	buffer_free(&prefix.names);
	buffer_free(&prefix.values);
	return query_close(query, err) | status;
}

static int
add_run(struct store *st, const struct run *run, const struct bookmark *mark, struct batch *batch,
    struct error *err)
{
	/* One who may not write the database finds a dead sensor's run still 'running'. */
	bool alive = run->is_running && dbfile_is_alive(store_file(st), run->id);
	struct prefix_values row = {0};
	int status = read_prefix(
	    sql_query(st, run_row, "iiiiiii", run->id, (int64_t)alive, (int64_t)mark->version,
	        (int64_t)mark->stamp, (int64_t)mark->flows_passed, (int64_t)mark->changes_passed,
	        (int64_t)mark->complete),
	    &row, err);

	if (status == 0) {
		begin_row(&batch->runs, "run_rows", &row);
		batch->runs.data[batch->runs.size - 1] = '\n';
		batch->run_count++;
	}
	buffer_free(&row.names);
	buffer_free(&row.values);
	return status;
}

static uint64_t
bits(int64_t value, int from, int to)
{
	return LESSER((uint64_t)value, (UINT64_C(1) << (to - from)) - 1) << from;
}

static int64_t
milliseconds_of(const char *text)
{
	int64_t time;

	return text != NULL && timestamp_parse(text, &time) ? time / MILLISECOND : 0;
}

/* Leaves `run->id` 0 if there is none to send. */
static int
find_run(struct store *st, const char *uuid, struct run *run, struct error *err)
{
	struct query *row = sql_query(st, run_state, "t", uuid);
	char digest[SHA256_TEXT_SIZE];

	if (query_next(row)) {
		const char *early_end = query_text(row, 5), *rest = query_text(row, 6);
		bool is_settled = query_int(row, 2) != 0,
		     has_ended = is_settled && early_end == NULL;
		int64_t progress =
		    has_ended ? milliseconds_of(query_text(row, 7)) : query_int(row, 4);

		hash_sha256_text(rest, strlen(rest), digest);
		digest[15] = '\0';
		*run = (struct run){query_int(row, 0), query_int(row, 1),
		    (uint64_t)has_ended << ENDED_AT | bits(progress, PROGRESS_AT, ENDED_AT) |
		        bits(query_int(row, 3), JUDGEMENT_AT, PROGRESS_AT) | is_settled,
		    strtoull(digest, NULL, 16), !is_settled,
		    early_end != NULL && strcmp(early_end, "sensor-died") == 0};
	}
	return query_close(row, err);
}

/* Moves the bookmark to where sending goes on. Returns whether there is anything to send. */
static bool
resume(struct run *run, struct bookmark *mark)
{
	bool was_running = !(mark->version & VERSION_SETTLED);
	uint64_t judged = run->version & BELOW_PROGRESS;

	/* A power cut takes back the last commits, which may have been shipped. */
	if (run->has_died && mark->version >> ENDED_AT == 0 &&
	    (!mark->complete || judged > (mark->version & BELOW_PROGRESS)))
		run->version = GREATER(run->version, (mark->version & ~BELOW_PROGRESS) | judged);
	if (run->version < mark->version)
		return false;
	/* The list of changes goes when a run ends, so then all is sent once more. */
	if (run->is_running ? !was_running
	                    : run->version != mark->version || run->stamp != mark->stamp)
		*mark = (struct bookmark){0};
	mark->version = run->version;
	mark->stamp = run->stamp;
	return !mark->complete;
}

static enum outgoing_step
add_step(struct store *st, const struct run *run, struct bookmark *mark, struct batch *batch,
    struct error *err)
{
	int64_t last_change, last_id;
	bool is_part;

	if (add_flows(st, changed_flows, run, mark, (int64_t)mark->changes_passed,
	        &mark->changes_passed, batch, err) != 0 ||
	    sql_int(st, err, &last_change, "SELECT max(number) FROM flow_changes WHERE run_id = ?",
	        "i", run->id) != 0)
		return OUTGOING_FAILED;
	/* The other changes are to flows that are yet to be read. */
	if (!outgoing_is_full(batch))
		mark->changes_passed = (uint64_t)last_change;
	if (sql_int(st, err, &last_id, last_flow, "i", run->id) != 0 ||
	    add_flows(st, new_flows, run, mark, last_id, &mark->flows_passed, batch, err) != 0)
		return OUTGOING_FAILED;
	is_part = outgoing_is_full(batch);
	mark->complete = !is_part && !run->is_running;
	if (add_run(st, run, mark, batch, err) != 0)
		return OUTGOING_FAILED;
	return is_part ? OUTGOING_PART : OUTGOING_ALL;
}

enum outgoing_step
outgoing_add(struct store *st, const char *uuid, struct bookmark *mark, struct batch *batch,
    struct error *err)
{
	enum outgoing_step step = OUTGOING_FAILED;
	struct run run = {0};

	if (store_begin_reading(st, err) == 0 && find_run(st, uuid, &run, err) == 0)
		step = run.id != 0 && resume(&run, mark) ? add_step(st, &run, mark, batch, err)
		                                         : OUTGOING_NOTHING;
	store_rollback(st);
	return step;
}
