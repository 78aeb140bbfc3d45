#include "schema/record/rows.h"

#include <stdlib.h>

#include "schema/store/sql.h"
#include "sensor/base/timestamp.h"

/* A file can wait for the disk. A live capture should ride out a slow commit or another writer. */
#define QUEUE_MAX_FILES (2 * MIB)
#define QUEUE_MAX_LIVE (32 * MIB)

#define EVERY_COLUMN " ({@}) VALUES ({?})"
#define OR_UPDATE " ON CONFLICT DO UPDATE SET "

enum {
	NO_CAUSES = ROW_KINDS,
	FLOW,
	FLOW_AGAIN,
	FLOW_CHANGE,
	NAME,
	NAME_AGAIN,
	REQUEST,
	REQUEST_AGAIN,
	HIT,
	NO_HIT,
	CAUSE,
	PACKET,
	ANSWER,
	ACTIVITY,
	NAME_ACTIVITY,
	STATEMENTS
};

static const struct {
	enum table_id table;
	const char *pattern; /* for columns_sql */
} statements[STATEMENTS] = {
    [ROW_OWN_PREFIX] = {TABLE_OWN_ADDRESSES,
        "INSERT OR IGNORE INTO own_addresses (run_id, prefix, frame) VALUES (?,?,?)"},
    [ROW_CANARY] = {TABLE_CANARIES,
        "INSERT OR IGNORE INTO canaries (run_id, label, sha256, bytes) VALUES (?,?,?,?)"},
    [ROW_GAP] = {TABLE_CAPTURE_GAPS,
        "INSERT INTO capture_gaps (run_id, kind, detail, period, count)"
        " VALUES (?,?,?,?,?)" OR_UPDATE "count = count + excluded.count"},
    [ROW_LIMIT] = {TABLE_LIMITS_REACHED,
        "INSERT INTO limits_reached (run_id, kind, detail, count)"
        " VALUES (?,?,?,?)" OR_UPDATE "count = count + excluded.count"},
    [ROW_PROGRESS] = {TABLE_RUNS,
        "UPDATE runs SET frames = ?2, frames_out = ?3, dropped = ?4,"
        " started_at = ifnull(?5, started_at), ended_at = ifnull(?6, ended_at) WHERE id = ?1"},
    [ROW_COVERAGE] = {TABLE_RUNS, "UPDATE runs SET coverage = ?2 WHERE id = ?1"},
    [ROW_RULESET] = {TABLE_RUNS, "UPDATE runs SET ruleset = ?2 WHERE id = ?1"},
    [ROW_COMMAND_STATUS] = {TABLE_RUNS, "UPDATE runs SET command_status = ?2 WHERE id = ?1"},
    [ROW_KEYS] = {TABLE_KEPT_KEYS,
        "REPLACE INTO kept_keys (run_id, flow_id, lines) VALUES (?,?,?)"},
    [ROW_REPEAT] = {TABLE_REPEATED_ANSWERS, "REPLACE INTO repeated_answers VALUES (?,?,?,?)"},
    [NO_CAUSES] = {TABLE_CAUSES, "DELETE FROM causes WHERE flow_id = ?"},
    [FLOW] = {TABLE_FLOWS, "INSERT OR FAIL INTO flows" EVERY_COLUMN},
    [FLOW_AGAIN] = {TABLE_FLOWS, "REPLACE INTO flows" EVERY_COLUMN},
    [FLOW_CHANGE] = {TABLE_FLOW_CHANGES,
        "REPLACE INTO flow_changes (run_id, number, flow_id) VALUES (?,?,?)"},
    [NAME] = {TABLE_NAMES, "INSERT OR FAIL INTO names" EVERY_COLUMN},
    [NAME_AGAIN] = {TABLE_NAMES, "REPLACE INTO names" EVERY_COLUMN},
    [REQUEST] = {TABLE_REQUESTS, "INSERT OR FAIL INTO requests" EVERY_COLUMN},
    [REQUEST_AGAIN] = {TABLE_REQUESTS, "REPLACE INTO requests" EVERY_COLUMN},
    [HIT] = {TABLE_CANARY_HITS,
        "INSERT INTO canary_hits" EVERY_COLUMN OR_UPDATE
        "{@ = excluded.@} WHERE excluded.bytes_seen > bytes_seen"},
    [NO_HIT] = {TABLE_CANARY_HITS,
        "DELETE FROM canary_hits"
        " WHERE flow_id = ? AND canary = ? AND encoding = 'plain' AND bytes_seen <= ?"},
    [CAUSE] = {TABLE_CAUSES, "INSERT INTO causes" EVERY_COLUMN},
    [PACKET] = {TABLE_PACKETS, "INSERT OR FAIL INTO packets" EVERY_COLUMN},
    [ANSWER] = {TABLE_ANSWERS, "INSERT OR FAIL INTO answers" EVERY_COLUMN},
    [ACTIVITY] = {TABLE_ACTIVITY,
        "INSERT INTO activity" EVERY_COLUMN OR_UPDATE
        "{summed: @ = @ + excluded.@}, {sticky: @ = @ OR excluded.@}"},
    [NAME_ACTIVITY] = {TABLE_NAME_ACTIVITY,
        "INSERT INTO name_activity" EVERY_COLUMN OR_UPDATE "{summed: @ = @ + excluded.@}"},
};

int
rows_start(struct rows *rows, struct store *st, int64_t run_id, bool live, struct error *err)
{
	char *sql[STATEMENTS];

	for (size_t i = 0; i < STATEMENTS; i++)
		sql[i] = columns_sql(statements[i].table, statements[i].pattern);
	rows->run_id = run_id;
	rows->live = live;
	rows->writer =
	    writer_start(st, sql, STATEMENTS, live ? QUEUE_MAX_LIVE : QUEUE_MAX_FILES, err);
	for (size_t i = 0; i < STATEMENTS; i++)
		free(sql[i]);
	return rows->writer != NULL ? 0 : -1;
}

static void
put_number(struct writer *writer, int64_t number)
{
	writer_value(writer, (struct sql_value){VALUE_NUMBER, .number = number});
}

/* Begins a row whose first parameter is the id of its flow or its run. */
static struct writer *
begin(const struct rows *rows, size_t statement, int64_t id)
{
	writer_row(rows->writer, statement);
	put_number(rows->writer, id);
	return rows->writer;
}

/* Every value of a flood passes here, and the calls would cost more than the work. */
static FLATTEN void
put_members(struct writer *writer, enum table_id table, const void *row)
{
	char scratch[COLUMN_TEXT_SIZE];

	FOR_EACH_COLUMN (column, table)
		if (column->type != COLUMN_GIVEN)
			writer_value(writer, column_value(column, row, scratch));
}

void
rows_add(const struct rows *rows, enum row_kind kind, const char *types, ...)
{
	va_list values;

	begin(rows, kind, rows->run_id);
	va_start(values, types);
	for (; *types != '\0'; types++)
		writer_value(rows->writer, sql_argument(*types, &values));
	va_end(values);
}

/* The part of a percent-encoded value that needed no escape is no hit of its own. */
static bool
is_part_of_another(const struct flow_facts *facts, const struct canary_hit *hit)
{
	for (size_t i = 0; hit->encoding == ENCODING_PLAIN && i < facts->hit_count; i++)
		if (facts->hits[i].label == hit->label &&
		    facts->hits[i].encoding == ENCODING_PERCENT &&
		    facts->hits[i].bytes_seen > hit->bytes_seen)
			return true;
	return false;
}

/* A part may have been stored before the rest came. It goes first, since values can share a row. */
static void
store_hits(const struct rows *rows, const struct flow_facts *facts, bool again)
{
	for (size_t i = 0; again && i < facts->hit_count; i++)
		if (is_part_of_another(facts, &facts->hits[i])) {
			writer_value(begin(rows, NO_HIT, facts->id),
			    (struct sql_value){VALUE_TEXT, .text = facts->hits[i].label});
			put_number(rows->writer, facts->hits[i].bytes_seen);
		}
	for (size_t i = 0; i < facts->hit_count; i++)
		if (!is_part_of_another(facts, &facts->hits[i]))
			put_members(
			    begin(rows, HIT, facts->id), TABLE_CANARY_HITS, &facts->hits[i]);
}

/* Flows that come once and in order, as in a flood, are found by their ids alone. */
static void
note_change(struct rows *rows, int64_t flow_id)
{
	if (flow_id > rows->highest_flow_id) {
		rows->highest_flow_id = flow_id;
	} else if (rows->live) {
		put_number(begin(rows, FLOW_CHANGE, rows->run_id), ++rows->changes);
		put_number(rows->writer, flow_id);
	}
}

void
rows_flow(struct rows *rows, const struct stored_flow *flow, bool again)
{
	const struct flow_facts *facts = &flow->facts;

	writer_row(rows->writer, again ? FLOW_AGAIN : FLOW);
	put_members(rows->writer, TABLE_FLOWS, flow);
	note_change(rows, facts->id);
	for (size_t i = 0; i < facts->request_count; i++)
		if (facts->requests[i].changed)
			put_members(begin(rows, again ? REQUEST_AGAIN : REQUEST, facts->id),
			    TABLE_REQUESTS, &facts->requests[i]);
	store_hits(rows, facts, again);
	if (facts->causes_changed && again)
		begin(rows, NO_CAUSES, facts->id);
	for (size_t i = 0; facts->causes_changed && i < facts->cause_count; i++) {
		put_number(begin(rows, CAUSE, facts->id), (int64_t)i);
		put_members(rows->writer, TABLE_CAUSES, &facts->causes[i]);
	}
}

void
rows_name(const struct rows *rows, const struct flow_facts *facts, size_t index,
    const struct name_verdict *own, bool again)
{
	const char *const words[] = {own->verdict, own->reason, own->layer};

	put_number(begin(rows, again ? NAME_AGAIN : NAME, facts->id), (int64_t)index);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		writer_value(rows->writer,
		    (struct sql_value){
		        words[i] != NULL ? VALUE_TEXT : VALUE_NULL, .text = words[i]});
	put_members(rows->writer, TABLE_NAMES, &facts->names[index]);
}

void
rows_packet(const struct rows *rows, int64_t flow_id, const struct kept_packet *packet)
{
	writer_blob(begin(rows, PACKET, flow_id), cur_make(packet->data, packet->captured));
	put_members(rows->writer, TABLE_PACKETS, packet);
}

void
rows_answer(const struct rows *rows, const struct answer *answer)
{
	put_members(begin(rows, ANSWER, rows->run_id), TABLE_ANSWERS, answer);
}

void
rows_repeat(const struct rows *rows, const struct answer *answer)
{
	char address[ADDR_TEXT_SIZE], time[TIMESTAMP_TEXT_SIZE];

	rows_add(rows, ROW_REPEAT, "itt", (int64_t)answer->repeats,
	    addr_format(&answer->address, address), timestamp_format(answer->time, time));
}

void
rows_activity(const struct rows *rows, const struct activity *activity)
{
	put_members(begin(rows, ACTIVITY, rows->run_id), TABLE_ACTIVITY, activity);
	for (size_t i = 0; i < activity->name_count; i++) {
		put_number(begin(rows, NAME_ACTIVITY, rows->run_id), activity->period);
		put_number(rows->writer, activity->flow_id);
		put_members(rows->writer, TABLE_NAME_ACTIVITY, &activity->names[i]);
	}
}
