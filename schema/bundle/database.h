/* evidence.db: the rows that all else in a bundle is derived from. */
#ifndef SCHEMA_BUNDLE_DATABASE_H
#define SCHEMA_BUNDLE_DATABASE_H

#include "schema/query/scope.h"

#define BUNDLE_DATABASE "evidence.db"

/*
 * Makes a database at `path` of the runs in the scope of `from`, inside the caller's snapshot. It
 * is one file, and the same rows give the same bytes. A run that is still going is ended in the
 * copy, with a gap.
 */
int database_export(struct store *from, const char *path, struct error *err);
/* Opens it and enters its scope. It is read without locks, so each thread may have its own. */
struct store *database_enter(
    const char *path, const struct scope *scope, size_t rows_max, struct error *err);
/* How many flows have their TLS keys in it. */
int database_count_keys(struct store *st, int64_t *count, struct error *err);

#endif
