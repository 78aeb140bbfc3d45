#include "schema/store/store.h"

#include <stdlib.h>
#include <string.h>

#include "schema/store/dbfile.h"
#include "schema/store/migrate.h"
#include "schema/store/runs.h"
#include "schema/store/sql.h"
#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"

enum { BUSY_MILLISECONDS = 20000, LONG_MILLISECONDS = 600000, BUSY_STEP_MILLISECONDS = 10 };

/* Large pages cut the system calls of a flood. A short log leaves little to do at the end. */
static const char tuning[] = "PRAGMA page_size = 16384; PRAGMA wal_autocheckpoint = 256;"
                             " PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 67108864";

struct store {
	sqlite3 *db;
	char *path;
	struct dbfile file;
	int format;    /* that of the file before it was migrated; 0 if it was new */
	int wait_ends; /* milliseconds into the present wait for another writer */
	bool is_capturing;
};

sqlite3 *
store_db(struct store *st)
{
	return st->db;
}

const char *
store_path(const struct store *st)
{
	return st->path;
}

const struct dbfile *
store_file(const struct store *st)
{
	return &st->file;
}

int
store_fail(struct store *st, const char *doing, struct error *err)
{
	int code = sqlite3_errcode(st->db) & 0xff, cause = sqlite3_system_errno(st->db);
	const char *remedy = "";

	if (code == SQLITE_BUSY)
		remedy = "; another program holds a write transaction on it";
	else if (code == SQLITE_FULL)
		remedy = "; free some space. What was committed before is intact";
	else if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN)
		remedy =
		    "; it, its folder and its -wal and -shm files must be writable, and no links";
	else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
		remedy = "; it is corrupt or no database, and was left as it is";
	if (code == SQLITE_IOERR && cause != 0)
		return error_set(err, "%s: %s: %s: %s", st->path, doing, sqlite3_errmsg(st->db),
		    strerror(cause));
	return error_set(err, "%s: %s: %s%s", st->path, doing, sqlite3_errmsg(st->db), remedy);
}

/* A command may need long for one large run, and a sensor beside it must not give up. */
static int
wait_for_writer(void *context, int calls)
{
	struct store *st = context;
	int waited = calls * BUSY_STEP_MILLISECONDS;

	if (calls == 0 || store_has_long_writer(st) || dbfile_is_alive(&st->file, DBFILE_PRUNE))
		st->wait_ends = LESSER(waited + BUSY_MILLISECONDS, LONG_MILLISECONDS);
	if (waited >= st->wait_ends)
		return 0;
	sqlite3_sleep(BUSY_STEP_MILLISECONDS);
	return 1;
}

static int
connect_to(struct store *st, const char *uri, int flags, struct error *err)
{
	flags |= SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;
	if (sqlite3_open_v2(uri, &st->db, flags, NULL) != SQLITE_OK)
		return store_fail(st, "opening", err);
	sqlite3_busy_handler(st->db, wait_for_writer, st);
	sqlite3_db_config(st->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	return 0;
}

static int
connect_to_file(struct store *st, enum store_mode mode, struct error *err)
{
	struct buffer uri = {0};
	int status;

	/*
	 * Memory statistics cost a lock on every allocation. Later calls are refused, harmlessly.
	 */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	buffer_add_text(&uri, "file:");
	for (const char *at = st->file.resolved; *at != '\0'; at++)
		buffer_printf(&uri, strchr("?#%", *at) != NULL ? "%%%02x" : "%c", *at);
	/*
	 * With no -wal file there is no writer, and a reader then needs and leaves no side files.
	 */
	if (!st->file.writable && !dbfile_has_wal(&st->file) &&
	    (mode == STORE_FOREIGN || !st->file.folder_writable))
		buffer_add_text(&uri, "?immutable=1");
	status = connect_to(st, buffer_text(&uri),
	    st->file.writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, err);
	buffer_free(&uri);
	return status;
}

/* A file that must not be written is migrated in a temporary copy. */
static int
switch_to_copy(struct store *st, struct error *err)
{
	sqlite3 *original = st->db;
	sqlite3_backup *backup;
	int status = connect_to(st, "", SQLITE_OPEN_READWRITE, err);

	if (status == 0) {
		backup = sqlite3_backup_init(st->db, "main", original, "main");
		if (backup != NULL)
			sqlite3_backup_step(backup, -1);
		if (backup == NULL || sqlite3_backup_finish(backup) != SQLITE_OK)
			status = store_fail(st, "copying it to upgrade its format", err);
	}
	sqlite3_close(original);
	return status;
}

static int
use_wal(struct store *st, struct error *err)
{
	int keep = st->file.keeps_wal;

	/* SQLite does not wait when two processes change the journal mode at once. */
	for (int waited = 0; sql_script(st, err, "PRAGMA journal_mode = WAL") != 0;
	     waited += sqlite3_sleep(BUSY_STEP_MILLISECONDS))
		if (sqlite3_errcode(st->db) != SQLITE_BUSY ||
		    waited >= BUSY_STEP_MILLISECONDS * 100)
			return -1;
	sqlite3_file_control(st->db, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
	return 0;
}

static int
prepare_file(struct store *st, enum store_mode mode, struct error *err)
{
	if (migrate_check(st, &store_migrations, &st->format, err) != 0)
		return -1;
	if (st->format == 0 && mode == STORE_FOREIGN)
		return error_set(err, "%s: the database is empty", st->path);
	if (st->file.writable && sql_script(st, err, tuning) != 0)
		return -1;
	/* So that `prune` can give space back in small steps. Only an empty file takes it. */
	if (st->file.writable && st->format == 0 &&
	    sql_script(st, err, "PRAGMA auto_vacuum = INCREMENTAL") != 0)
		return -1;
	/* A command that only reads leaves the journal mode alone: the file may be in a bundle. */
	if (st->file.writable && (mode != STORE_READ || dbfile_has_wal(&st->file)) &&
	    use_wal(st, err) != 0)
		return -1;
	return 0;
}

/* Reading never changes a file's format: it may be in a bundle, or an older sensor's. */
static int
upgrade(struct store *st, enum store_mode mode, struct error *err)
{
	if (st->format == store_migrations.count)
		return 0;
	if ((!st->file.writable || (mode == STORE_READ && st->format > 0)) &&
	    switch_to_copy(st, err) != 0)
		return -1;
	return migrate_run(st, &store_migrations, err);
}

/* A full disk must not keep anyone from reading. A dead run then stays 'running', never clean. */
static int
settle_dead_runs(struct store *st, enum store_mode mode, struct error *err)
{
	if (!st->file.writable || runs_settle_all_dead(st, err) == 0)
		return 0;
	store_rollback(st);
	return mode == STORE_READ ? 0 : -1;
}

struct store *
store_open(const char *path, enum store_mode mode, struct error *err)
{
	struct store *st = mem_zeroed(1, sizeof *st);
	bool as_is = mode == STORE_AS_IS;

	mode = as_is ? STORE_FOREIGN : mode;
	st->path = mem_string(path);
	if (dbfile_open(&st->file, path, mode, err) == 0 && connect_to_file(st, mode, err) == 0 &&
	    prepare_file(st, mode, err) == 0 && (as_is || upgrade(st, mode, err) == 0) &&
	    settle_dead_runs(st, mode, err) == 0)
		return st;
	store_close(st);
	return NULL;
}

void
store_close(struct store *st)
{
	if (st == NULL)
		return;
	/*
	 * SQLite skips its own last checkpoint if it cannot reach the path any more, as after
	 * dropping privilege below a private folder. A copy of the file alone would then lack the
	 * run.
	 */
	if (st->db != NULL && st->file.writable && sqlite3_total_changes(st->db) > 0) {
		store_rollback(st);
		sqlite3_busy_timeout(st->db, 0);
		sqlite3_wal_checkpoint_v2(st->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	}
	sqlite3_close_v2(st->db);
	dbfile_close(&st->file);
	free(st->path);
	free(st);
}

int
store_begin(struct store *st, struct error *err)
{
	return sql_script(st, err, "BEGIN IMMEDIATE");
}

int
store_begin_long(struct store *st, struct error *err)
{
	if (store_begin(st, err) != 0)
		return -1;
	dbfile_show(&st->file, SIGN_LONG_WRITE, true);
	return 0;
}

int
store_begin_reading(struct store *st, struct error *err)
{
	/* The snapshot is taken at the first read. */
	return sql_script(st, err, "BEGIN; SELECT count(*) FROM sqlite_schema");
}

int
store_commit(struct store *st, struct error *err)
{
	return sql_script(st, err, "COMMIT");
}

void
store_rollback(struct store *st)
{
	if (!sqlite3_get_autocommit(st->db))
		sqlite3_exec(st->db, "ROLLBACK", NULL, NULL, NULL);
}

void
store_checkpoint(struct store *st)
{
	sqlite3_wal_checkpoint_v2(st->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

void
store_set_capturing(struct store *st)
{
	st->is_capturing = true;
}

void
store_hurry(struct store *st, bool hurries)
{
	if (st->is_capturing)
		dbfile_show(&st->file, SIGN_CAPTURE_WAITS, hurries);
}

bool
store_has_long_writer(const struct store *st)
{
	return dbfile_is_shown(&st->file, SIGN_LONG_WRITE);
}
