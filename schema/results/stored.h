/* Reads a run's facts back, so that it can be judged, explained or verified without its capture. */
#ifndef SCHEMA_RESULTS_STORED_H
#define SCHEMA_RESULTS_STORED_H

#include "classify/verdict.h"
#include "schema/store/store.h"

/* A flow's facts and the verdict columns that stand beside them. Nothing outlasts the call. */
struct stored_flow {
	int64_t run_id;
	struct flow_facts facts;
	const char *verdict, *reason, *name, *layer, *path, *doubt;
};

/* Returns 0 to go on, or -1 with `err` set. */
typedef int stored_flow_visitor(void *context, const struct stored_flow *flow, struct error *err);

/* In the order of their ids. Facts that cannot be read are an error that names the flow. */
int stored_each_flow(
    struct store *st, int64_t run_id, stored_flow_visitor *visit, void *context, struct error *err);
/* It is an error if there is no such flow. */
int stored_one_flow(struct store *st, int64_t flow_id, stored_flow_visitor *visit, void *context,
    struct error *err);
/* Whether the run's current judgement trusted server names. */
int stored_trust_sni(struct store *st, int64_t run_id, bool *out, struct error *err);
/* A judge for `rules` that knows the run's answers and own addresses, or NULL. */
struct judge *stored_judge(struct store *st, int64_t run_id, const struct rule_list *rules,
    bool trust_sni, struct error *err);

#endif
