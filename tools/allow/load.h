/* Reads the files that users write for a run: allow files of every known form, and canaries. */
#ifndef TOOLS_ALLOW_LOAD_H
#define TOOLS_ALLOW_LOAD_H

#include "classify/rules/rule.h"
#include "sensor/flow/canary.h"

/* Appends the file's rows to `rules`. Errors name the file, line and cause. */
int load_allow_file(const char *path, struct rule_list *rules, struct error *err);
/*
 * Readies a table for judging: expands `resolver system` from this host if `live`, and prints a
 * warning for each row that defeats the purpose. Store the table before this, and keep it after.
 */
int load_prepare_rules(struct rule_list *rules, bool live, struct error *err);
/* NULL on error. */
struct canaries *load_canary_file(const char *path, struct error *err);

#endif
