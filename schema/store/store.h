/* The database file: opening it safely, migrations, and transactions. */
#ifndef SCHEMA_STORE_STORE_H
#define SCHEMA_STORE_STORE_H

#include "sensor/base/error.h"

enum store_mode {
	STORE_CREATE,  /* read and write; made if missing */
	STORE_WRITE,   /* read and write; must exist */
	STORE_READ,    /* must exist; dead runs are given their gap if the file can be written */
	STORE_FOREIGN, /* someone else's file, for `merge` and `verify`: never written */
	STORE_AS_IS,   /* the same, and left in its own format, to be audited before a migration */
};

/* A process opens a file once: closing a second handle would drop the first one's locks. */
struct store *store_open(const char *path, enum store_mode mode, struct error *err);
const char *store_path(const struct store *st);
/* Rolls back any open transaction. NULL is ignored. */
void store_close(struct store *st);

/* A write transaction. It waits for other writers, up to a bound. */
int store_begin(struct store *st, struct error *err);
/* One that grows with a run. Until store_close, others wait longer and put off rotations. */
int store_begin_long(struct store *st, struct error *err);
/* A snapshot: until it is committed, every query sees the same rows. */
int store_begin_reading(struct store *st, struct error *err);
int store_commit(struct store *st, struct error *err);
void store_rollback(struct store *st);
/* Copies the log into the file as far as readers allow. What fails stays in the log. */
void store_checkpoint(struct store *st);

/* Says that frames may be lost while this process waits for the database. */
void store_set_capturing(struct store *st);
/* Around such a wait, so that a `prune` gives way. It does nothing in any other process. */
void store_hurry(struct store *st, bool hurries);
/* Whether another process is in store_begin_long, or is a `prune` that tries a run again. */
bool store_has_long_writer(const struct store *st);

#endif
