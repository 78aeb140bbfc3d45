/* Takes another tool's deny list out of its allow list, since the table has no deny rows. */
#ifndef CLASSIFY_RULES_DENY_H
#define CLASSIFY_RULES_DENY_H

#include "classify/rules/rule.h"

/*
 * Narrows or drops name and address rows until none covers what a row of `denied` does. Fails if
 * that would need a hole in a wildcard or a network, or too many comparisons.
 */
int deny_apply(struct rule_list *allowed, const struct rule_list *denied, struct error *err);

#endif
