/* Queries to a resolver, which passes each name on to whoever serves its zone. */
#include <stdio.h>

#include "classify/judge/judge.h"
#include "classify/judge/reverse_zones.h"
#include "classify/judge/service_name.h"

/* The search for rows that let one name be looked up. */
struct permit {
	const struct table *table;
	const struct trial *trial; /* NULL for an answer's question, where no row is narrowed */
	const char *name;
	const struct rule *rule, *search, *trying;
};

/* An exception row for a name does not make its lookup one. */
static bool
taints(const struct rule *rule)
{
	return rule->kind == RULE_LOOKUP && rule->exception;
}

static void
consider_row(void *context, const struct rule *rule)
{
	struct permit *permit = context;

	/* A stub resolver asks for every user, so uid= and from= do not narrow a name row here. */
	if (rule->kind == RULE_LOOKUP && permit->trial != NULL &&
	    !table_covers(rule, &permit->trial->query))
		return;
	if (permit->rule == NULL || (taints(permit->rule) && !taints(rule))) {
		permit->rule = rule;
		permit->search = permit->trying;
	}
}

static const char *
without_suffix(const char *name, const struct rule *search, char out[NAME_TEXT_SIZE])
{
	snprintf(out, NAME_TEXT_SIZE, "%.*s", (int)(strlen(name) - strlen(search->name) - 1), name);
	return out;
}

static void
consider_suffix(void *context, const struct rule *search)
{
	struct permit *permit = context;
	char bare[NAME_TEXT_SIZE];

	permit->trying = search;
	table_each_name(
	    permit->table, without_suffix(permit->name, search, bare), consider_row, permit);
}

static struct permit
find_permit(const struct judge *judge, const struct trial *trial, const char *name)
{
	struct permit permit = {.table = judge->table, .trial = trial, .name = name};

	table_each_name(judge->table, name, consider_row, &permit);
	if (permit.rule == NULL || taints(permit.rule))
		table_each_search(judge->table, name, consider_suffix, &permit);
	return permit;
}

/* A row that lets a name be looked up also lets its services be, and the keys on their way. */
static struct permit
find_question_permit(const struct trial *trial, const struct stated_name *name)
{
	struct permit permit = find_permit(trial->judge, trial, name->text), of_owner;
	bool for_keys = name->role == ROLE_KEYS;
	const char *owner =
	    for_keys || name->role == ROLE_SERVICE ? service_name_owner(name->text) : NULL;

	if (owner == NULL && for_keys)
		owner = service_name_behind_transport(name->text);
	if (owner == NULL || trial->judge->edition < 2 ||
	    (permit.rule != NULL && !taints(permit.rule)))
		return permit;
	of_owner = find_permit(trial->judge, trial, owner);
	return of_owner.rule != NULL ? of_owner : permit;
}

static bool
read_reverse_name(const char *name, struct addr *out)
{
	struct prefix zone;

	if (!reverse_zone_parse(name, &zone) || zone.bits < addr_size(zone.addr.family) * 8)
		return false;
	*out = zone.addr;
	return true;
}

static bool
is_known_address(const struct judge *judge, const struct addr *addr, uint64_t frame)
{
	if (addr_is_loopback(addr))
		return true;
	for (size_t i = 0; i < judge->own_count; i++)
		if (judge->own[i].frame < frame && prefix_contains(&judge->own[i].prefix, addr))
			return true;
	return table_lists_address(judge->table, addr) ||
	    ties_reach_a_row(judge->ties, addr, frame);
}

bool
lookups_allow_question(const struct judge *judge, const char *name, uint64_t frame)
{
	const char *owner = judge->edition < 2 ? NULL : service_name_owner(name);
	struct addr addr;

	/* Small networks delegate their reverse names through CNAMEs; RFC 2317. */
	return find_permit(judge, NULL, name).rule != NULL ||
	    (owner != NULL && find_permit(judge, NULL, owner).rule != NULL) ||
	    ties_is_target(judge->ties, name, frame) ||
	    (read_reverse_name(name, &addr) && is_known_address(judge, &addr, frame));
}

/* A validating resolver asks for the keys of each zone on the way down to an allowed name. */
static bool
is_on_the_way(const struct judge *judge, const struct stated_name *question, const char *name)
{
	return ties_is_target(judge->ties, name, question->frame) ||
	    (question->role == ROLE_KEYS &&
	        (strcmp(name, ".") == 0 || table_is_parent(judge->table, name) ||
	            ties_is_parent_of_target(judge->ties, name, question->frame)));
}

/* The same on the way to a PTR name: the zone must hold an address that may be asked about. */
static bool
is_above_known_address(const struct trial *trial, const struct stated_name *name)
{
	const struct judge *judge = trial->judge;
	struct prefix zone;

	if (!reverse_zone_parse(name->text, &zone))
		return strcmp(name->text, "arpa") == 0;
	for (size_t i = 0; i < judge->own_count; i++)
		if (judge->own[i].frame < name->frame &&
		    prefix_contains(&zone, &judge->own[i].prefix.addr))
			return true;
	return zone.bits == 0 || is_known_address(judge, &zone.addr, name->frame) ||
	    table_lists_within(judge->table, &zone) ||
	    ties_reach_a_row_within(judge->ties, &zone, name->frame) ||
	    (trial->facts->packets_in > 0 && prefix_contains(&zone, &trial->facts->ends.local));
}

struct suffix_search {
	const struct judge *judge;
	const struct stated_name *question;
	const struct rule *found;
};

static void
consider_way(void *context, const struct rule *row)
{
	struct suffix_search *search = context;
	char bare[NAME_TEXT_SIZE];

	without_suffix(search->question->text, row, bare);
	if (is_on_the_way(search->judge, search->question, bare))
		search->found = row;
}

/* The questions that need no row of their own. */
static bool
is_ordinary(const struct trial *trial, const struct stated_name *name)
{
	const struct judge *judge = trial->judge;
	struct suffix_search suffixed = {judge, name, NULL};
	struct addr addr;

	if (is_on_the_way(judge, name, name->text))
		return true;
	if (judge->edition >= 2)
		table_each_search(judge->table, name->text, consider_way, &suffixed);
	if (suffixed.found != NULL) {
		if (trial->visit != NULL)
			trial->visit(trial->context, suffixed.found);
		return true;
	}
	if (name->role == ROLE_KEYS)
		return judge->edition >= 2 && is_above_known_address(trial, name);
	return name->role == ROLE_REVERSE && read_reverse_name(name->text, &addr) &&
	    (is_known_address(judge, &addr, name->frame) ||
	        (trial->facts->packets_in > 0 && addr_equal(&addr, &trial->facts->ends.local)));
}

/* Silence or NXDOMAIN may have come after the resolver asked the world. */
static bool
was_refused(const struct rule *resolver, const struct stated_name *name)
{
	return resolver->trusts_refusals && name->queries > 0 &&
	    name->queries_refused >= name->queries;
}

const char *
lookups_refusal(const struct trial *trial, const struct rule *resolver)
{
	for (size_t i = 0; resolver->trusts_refusals && i < trial->facts->name_count; i++) {
		const struct stated_name *name = &trial->facts->names[i];

		if (was_refused(resolver, name) && find_question_permit(trial, name).rule == NULL &&
		    !is_ordinary(trial, name))
			return name->text;
	}
	return NULL;
}

struct verdict
lookups_judge(const struct trial *trial, const struct rule *resolver)
{
	const struct flow_facts *facts = trial->facts;
	struct verdict verdict = {.reason = REASON_LOOKUP};
	const char *refused = NULL;

	trial_rest_on(trial, &verdict, resolver);
	for (size_t i = 0; i < facts->name_count; i++) {
		const struct stated_name *name = &facts->names[i];
		struct permit permit;

		/* One with no queries was asked, and judged, in an earlier run. */
		if (name->source != SOURCE_DNS ||
		    (name->queries == 0 && trial_has(trial, TRAIT_CONTINUED)))
			continue;
		permit = find_question_permit(trial, name);
		if ((permit.rule == NULL || taints(permit.rule)) && is_ordinary(trial, name))
			continue;
		if (permit.rule == NULL && was_refused(resolver, name)) {
			refused = refused != NULL ? refused : name->text;
			continue;
		}
		if (permit.rule == NULL) {
			verdict = verdict_leak(REASON_DNS_NAME, name->text);
			verdict.unsettled = resolver->trusts_refusals;
			return verdict;
		}
		if (taints(permit.rule))
			trial_rest_on(trial, &verdict, permit.rule);
		else if (trial->visit != NULL)
			trial->visit(trial->context, permit.rule);
		if (trial->visit != NULL && permit.search != NULL)
			trial->visit(trial->context, permit.search);
	}
	if (trial_has(trial, TRAIT_CONFLICT))
		return verdict_leak(REASON_MALFORMED, NULL);
	if (trial_has(trial,
	        TRAIT_DNS_CARGO | TRAIT_OPAQUE | TRAIT_TLS | TRAIT_QUIC | TRAIT_HTTP | TRAIT_SOCKS))
		return verdict_leak(REASON_NOT_DNS, NULL);
	/* What got through a known hole matters more than a refusal on the same flow. */
	return refused != NULL && verdict.kind != VERDICT_EXCEPTION
	    ? verdict_refusal(resolver, refused)
	    : verdict;
}
