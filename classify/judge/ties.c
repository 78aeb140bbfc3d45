/*
 * Names are matched against the table when their answer comes, and an address keeps one tie for
 * each row that it reaches. Judging a flow then costs nothing for the names that share its address.
 */
#include "classify/judge/ties.h"

#include <stdlib.h>

#include "classify/judge/reverse_zones.h"
#include "classify/judge/service_name.h"
#include "sensor/base/map.h"
#include "sensor/base/memory.h"

/* In frame order. */
struct tie_list {
	struct tie *items;
	size_t count;
};

struct address_node {
	struct tie_list rows, names;
};

struct name_node {
	struct tie_list rows;                /* of the names that lead here through CNAMEs */
	uint64_t target_since, parent_since; /* the first frame that knows it; 0 for never */
};

struct ties {
	const struct table *table;
	struct map addresses, names;
	struct map members; /* which list has which row already */
	struct map zones;   /* above the addresses that reach a row */
	size_t size;
	bool with_services;
};

/* The rows that an answer's chain has reached so far. */
struct reach {
	struct tie_list rows;
	const char *name;
	const struct rule *source;
};

struct ties *
ties_new(const struct table *table, bool with_services)
{
	struct ties *ties = mem_alloc(sizeof *ties);

	*ties = (struct ties){.table = table,
	    .with_services = with_services,
	    .addresses = MAP_OF(struct address_node),
	    .names = MAP_OF(struct name_node)};
	return ties;
}

static void
free_address_node(void *value)
{
	struct address_node *node = value;

	free(node->rows.items);
	free(node->names.items);
}

static void
free_name_node(void *value)
{
	free(((struct name_node *)value)->rows.items);
}

void
ties_free(struct ties *ties)
{
	map_free(&ties->addresses, free_address_node);
	map_free(&ties->names, free_name_node);
	map_free(&ties->members, NULL);
	map_free(&ties->zones, NULL);
	free(ties);
}

static void
append(struct tie_list *list, struct tie tie)
{
	list->items = mem_grow(list->items, list->count, sizeof tie);
	list->items[list->count++] = tie;
}

static void
add_rows(struct ties *ties, struct tie_list *list, const struct reach *reach, uint64_t frame)
{
	for (size_t i = 0; i < reach->rows.count; i++) {
		struct tie tie = {
		    reach->rows.items[i].rule, reach->rows.items[i].name, frame, reach->source};
		uintptr_t key[] = {(uintptr_t)list, (uintptr_t)tie.rule};
		bool added;

		map_add(&ties->members, key, sizeof key, &added);
		if (added)
			append(list, tie);
		ties->size += added;
	}
}

static struct name_node *
name_node(struct ties *ties, const char *name, size_t size)
{
	bool added;
	struct name_node *node = map_add(&ties->names, name, size, &added);

	ties->size += added;
	return node;
}

static void
reach_row(void *context, const struct rule *rule)
{
	struct reach *reach = context;

	if (rule->kind == RULE_NAME)
		append(&reach->rows, (struct tie){rule, reach->name, 0, reach->source});
}

static void
reach_name(const struct ties *ties, struct reach *reach, const struct name_node *node)
{
	reach->name = map_key(&ties->names, node);
	table_each_name(ties->table, reach->name, reach_row, reach);
}

struct short_name_search {
	struct ties *ties;
	struct reach *reach;
	const char *asked;
};

/* A client that is given a name with few dots tries it with each search suffix first. */
static void
reach_short_name(void *context, const struct rule *row)
{
	const struct short_name_search *search = context;
	size_t size = strlen(search->asked) - strlen(row->name) - 1, dots = 0;

	for (size_t i = 0; i < size; i++)
		dots += search->asked[i] == '.';
	if (dots < row->ndots)
		reach_name(
		    search->ties, search->reach, name_node(search->ties, search->asked, size));
}

static void
reach_asked_name(struct ties *ties, struct reach *reach, const struct name_node *node)
{
	struct short_name_search search = {ties, reach, map_key(&ties->names, node)};

	reach_name(ties, reach, node);
	table_each_search(ties->table, search.asked, reach_short_name, &search);
}

/* The node of the address, and that of the IPv4 host which it stands for through NAT64. */
struct address_nodes {
	const struct address_node *own, *behind;
};

static struct address_nodes
find_address(const struct ties *ties, const struct addr *addr)
{
	struct addr real = table_real_address(ties->table, addr);

	return (struct address_nodes){map_find(&ties->addresses, addr, sizeof *addr),
	    real.family != addr->family ? map_find(&ties->addresses, &real, sizeof real) : NULL};
}

static void
allow_target(struct ties *ties, struct name_node *node, uint64_t frame)
{
	if (node->target_since != 0)
		return;
	node->target_since = frame + 1;
	for (const char *dot = map_key(&ties->names, node); (dot = strchr(dot, '.')) != NULL;
	     dot++) {
		struct name_node *parent = name_node(ties, dot + 1, strlen(dot + 1));

		if (parent->parent_since == 0)
			parent->parent_since = frame + 1;
	}
}

bool
ties_add_answer(
    struct ties *ties, const struct answer *answer, const struct rule *source, bool allowed)
{
	struct reach reach = {.source = source};
	const char *owner = ties->with_services ? service_name_owner(answer->question) : NULL;
	struct name_node *question;

	if (ties->size >= TIES_MAX)
		return false;
	question = name_node(ties, answer->question, strlen(answer->question));
	for (size_t i = 0; i < question->rows.count; i++)
		append(&reach.rows, question->rows.items[i]);
	if (owner != NULL)
		reach_asked_name(ties, &reach, name_node(ties, owner, strlen(owner)));
	reach_asked_name(ties, &reach, question);
	for (const char *alias = answer->aliases; *alias != '\0'; alias += *alias == ' ') {
		size_t size = strcspn(alias, " ");
		struct name_node *target = name_node(ties, alias, size);

		add_rows(ties, &target->rows, &reach, answer->frame);
		reach_name(ties, &reach, target);
		if (allowed)
			allow_target(ties, target, answer->frame);
		alias += size;
	}
	if (answer->address.family != ADDR_NONE) {
		struct address_node *node =
		    map_add(&ties->addresses, &answer->address, sizeof answer->address, NULL);
		struct prefix whole = prefix_of(&answer->address, UINT8_MAX);

		add_rows(ties, &node->rows, &reach, answer->frame);
		if (reach.rows.count > 0)
			reverse_zones_add(&ties->zones, &whole, answer->frame);
		append(&node->names,
		    (struct tie){NULL, map_key(&ties->names, question), answer->frame, source});
		ties->size++;
	}
	free(reach.rows.items);
	return true;
}

void
ties_add_pin(struct ties *ties, const struct rule *pin)
{
	size_t size = ties->size;

	ties_add_answer(ties,
	    &(struct answer){.question = pin->name, .aliases = "", .address = pin->prefix.addr},
	    pin, false);
	/* Pins are bounded with the table's rows. */
	ties->size = size;
}

static const struct tie *
first_covering(const struct address_node *node, uint64_t frame, const struct path_query *query)
{
	const struct tie *exception = NULL;

	for (size_t i = 0;
	     node != NULL && i < node->rows.count && node->rows.items[i].frame < frame; i++) {
		const struct tie *tie = &node->rows.items[i];

		if (!table_covers(tie->rule, query))
			continue;
		if (!tie->rule->exception)
			return tie;
		if (exception == NULL)
			exception = tie;
	}
	return exception;
}

const struct tie *
ties_find(const struct ties *ties, const struct addr *addr, uint64_t frame,
    const struct path_query *query)
{
	struct address_nodes nodes = find_address(ties, addr);
	const struct tie *own = first_covering(nodes.own, frame, query);
	const struct tie *behind = first_covering(nodes.behind, frame, query);

	return own == NULL || (own->rule->exception && behind != NULL) ? behind : own;
}

static const struct tie *
latest_name(const struct address_node *node, uint64_t frame)
{
	size_t low = 0, high = node != NULL ? node->names.count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (node->names.items[middle].frame < frame)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 ? &node->names.items[low - 1] : NULL;
}

const struct tie *
ties_latest(const struct ties *ties, const struct addr *addr, uint64_t frame)
{
	struct address_nodes nodes = find_address(ties, addr);
	const struct tie *own = latest_name(nodes.own, frame);

	return own != NULL ? own : latest_name(nodes.behind, frame);
}

static bool
reaches_a_row(const struct address_node *node, uint64_t frame)
{
	return node != NULL && node->rows.count > 0 && node->rows.items[0].frame < frame;
}

bool
ties_reach_a_row(const struct ties *ties, const struct addr *addr, uint64_t frame)
{
	struct address_nodes nodes = find_address(ties, addr);

	return reaches_a_row(nodes.own, frame) || reaches_a_row(nodes.behind, frame);
}

bool
ties_reach_a_row_within(const struct ties *ties, const struct prefix *zone, uint64_t frame)
{
	return reverse_zones_have(&ties->zones, zone, frame);
}

bool
ties_is_target(const struct ties *ties, const char *name, uint64_t frame)
{
	const struct name_node *node = map_find(&ties->names, name, strlen(name));

	return node != NULL && node->target_since != 0 && node->target_since <= frame;
}

bool
ties_is_parent_of_target(const struct ties *ties, const char *name, uint64_t frame)
{
	const struct name_node *node = map_find(&ties->names, name, strlen(name));

	return node != NULL && node->parent_since != 0 && node->parent_since <= frame;
}
