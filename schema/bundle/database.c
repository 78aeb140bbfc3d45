#include "schema/bundle/database.h"

#include <stdlib.h>

#include "schema/merge/copy.h"
#include "schema/query/scope.h"
#include "schema/store/paths.h"
#include "schema/store/runs.h"
#include "schema/store/sql.h"
#include "sensor/base/notice.h"

/* Packets and answers are reached in other orders than they are stored in. */
#define LARGER_CACHE "PRAGMA cache_size = -16384"

/* The file is thrown away unless it is finished, so it needs no journal on disk. */
static int
use_no_side_files(struct store *to, struct error *err)
{
	int keep_wal = 0;

	sqlite3_file_control(store_db(to), "main", SQLITE_FCNTL_PERSIST_WAL, &keep_wal);
	return sql_script(
	    to, err, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;" LARGER_CACHE);
}

static int
end_if_running(struct store *to, int64_t run_id, struct error *err)
{
	int64_t running;

	if (sql_int(to, err, &running, "SELECT result = 'running' FROM runs WHERE id = ?", "i",
	        run_id) != 0)
		return -1;
	if (!running)
		return 0;
	/* Outside every window, since those that were closed are complete. */
	if (sql_run(to, err,
	        "INSERT OR IGNORE INTO capture_gaps (run_id, kind, detail, period, count)"
	        " VALUES (?, 'still-running', 'the run had not ended when it was exported', 0, 1)",
	        "i", run_id) != 0 ||
	    sql_run(to, err,
	        "UPDATE runs SET frames_out ="
	        " (SELECT ifnull(sum(packets_out), 0) FROM flows WHERE run_id = ?1) WHERE id = ?1",
	        "i", run_id) != 0)
		return -1;
	return runs_settle(to, run_id, err);
}

/* So that `allow list` and `classify` on the copy start from the latest run's table. */
static int
adopt_table(struct store *to, int64_t run_id, struct error *err)
{
	struct rule_list rules = {0};
	int status = paths_load_kept(to, run_id, 0, &rules, err);

	if (status == 0)
		status = paths_replace(to, &rules, err);
	rule_list_free(&rules);
	return status;
}

int
database_export(struct store *from, const char *path, struct error *err)
{
	struct progress progress = {.label = BUNDLE_DATABASE};
	struct store *to = NULL;
	int64_t *ids;
	size_t count;
	int status = -1;

	if (scope_run_ids(from, &ids, &count, err) != 0 ||
	    (to = store_open(path, STORE_CREATE, err)) == NULL || use_no_side_files(to, err) != 0 ||
	    copy_begin_export(from, to, err) != 0)
		goto out;
	for (size_t i = 0; i < count; i++) {
		notice_progress(&progress, i, count);
		if (copy_run_exactly(from, ids[i], to, err) != 0 ||
		    end_if_running(to, ids[i], err) != 0 ||
		    (i + 1 == count && adopt_table(to, ids[i], err) != 0))
			goto out;
	}
	status = store_commit(to, err);
	/* Closing would checkpoint the source too. */
	sqlite3_exec(store_db(to), "DETACH source", NULL, NULL, NULL);
out:
	store_close(to);
	free(ids);
	return status;
}

struct store *
database_enter(const char *path, const struct scope *scope, size_t rows_max, struct error *err)
{
	struct store *st = store_open(path, STORE_FOREIGN, err);

	if (st != NULL && sql_script(st, err, LARGER_CACHE) == 0 &&
	    scope_enter(st, scope, rows_max, err) == 0)
		return st;
	store_close(st);
	return NULL;
}

int
database_count_keys(struct store *st, int64_t *count, struct error *err)
{
	return sql_int(st, err, count, "SELECT count(*) FROM kept_keys", "");
}
