/* What a run's resolvers and pins say: which addresses belong to which names, and since when. */
#ifndef CLASSIFY_JUDGE_TIES_H
#define CLASSIFY_JUDGE_TIES_H

#include "classify/judge/table.h"

/* Names, addresses and links between them, in all. */
enum { TIES_MAX = 2000000 };

struct tie {
	const struct rule *rule; /* the name row that `name` matches, where that is asked for */
	const char *name;
	uint64_t frame;            /* 0 for a pin */
	const struct rule *source; /* the pin, or the resolver that answered */
};

/* `table` must outlast the ties. `with_services`: an answer about a name's service ties the name.
 */
struct ties *ties_new(const struct table *table, bool with_services);
void ties_free(struct ties *ties);

void ties_add_pin(struct ties *ties, const struct rule *pin);
/* `allowed` says that the question was. Returns false, and adds nothing, past TIES_MAX. */
bool ties_add_answer(
    struct ties *ties, const struct answer *answer, const struct rule *source, bool allowed);

/* All that follows looks only at what was known before `frame`. */

/* The tie to the best name row that covers `query`, or NULL. */
const struct tie *ties_find(const struct ties *ties, const struct addr *addr, uint64_t frame,
    const struct path_query *query);
/* The latest name of the address, allowed or not, or NULL. */
const struct tie *ties_latest(const struct ties *ties, const struct addr *addr, uint64_t frame);
/* Whether the address is tied to a name that some name row matches. */
bool ties_reach_a_row(const struct ties *ties, const struct addr *addr, uint64_t frame);
/* The same of any address in a reverse zone. */
bool ties_reach_a_row_within(const struct ties *ties, const struct prefix *zone, uint64_t frame);
/* Whether an allowed answer gave `name` as a target, or as a parent of one. */
bool ties_is_target(const struct ties *ties, const char *name, uint64_t frame);
bool ties_is_parent_of_target(const struct ties *ties, const char *name, uint64_t frame);

#endif
