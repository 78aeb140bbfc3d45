#include "classify/judge/table.h"

#include <stdlib.h>

#include "classify/judge/reverse_zones.h"
#include "classify/rules/narrowing.h"
#include "classify/rules/risk.h"
#include "sensor/base/map.h"
#include "sensor/base/memory.h"

enum { KIND_COUNT = RULE_INBOUND + 1, PREFIX_LENGTHS = 129 };

/* Rows with the same key form a chain. Links are 1 + a row's index, or 0 at the end. */
typedef uint32_t chain;

/* Rows with a single port are keyed by it too, since one address may have thousands of them. */
struct address_key {
	struct prefix prefix;
	uint16_t port;
};

struct address_index {
	struct map chains;
	uint8_t lengths[2][PREFIX_LENGTHS]; /* those in use, for IPv4 and for IPv6 */
	size_t length_count[2];
};

struct table {
	const struct rule *rules;
	chain *next;
	chain plain[KIND_COUNT];
	struct address_index addresses[KIND_COUNT], listed;
	struct map names, suffixes, parents, zones;
	bool ignores_nat64;
};

static void
push(struct table *table, chain *head, size_t index)
{
	table->next[index] = *head;
	*head = (chain)index + 1;
}

static chain
find_chain(const struct map *map, const void *key, size_t size)
{
	const chain *head = map_find(map, key, size);

	return head != NULL ? *head : 0;
}

static chain *
add_prefix(struct address_index *index, const struct prefix *prefix, uint16_t port)
{
	struct address_key key = {*prefix, port};
	bool v6 = prefix->addr.family == ADDR_V6;

	index->chains.value_size = sizeof(chain);
	if (memchr(index->lengths[v6], prefix->bits, index->length_count[v6]) == NULL)
		index->lengths[v6][index->length_count[v6]++] = prefix->bits;
	return map_add(&index->chains, &key, sizeof key, NULL);
}

static void
add_address_row(struct table *table, size_t index)
{
	const struct rule *rule = &table->rules[index];
	bool single = rule->port_count == 1 && rule->ports[0].first == rule->ports[0].last;

	push(table,
	    add_prefix(
	        &table->addresses[rule->kind], &rule->prefix, single ? rule->ports[0].first : 0),
	    index);
	/* That anyone may connect must not open everyone's reverse zone. */
	if (rule->kind != RULE_INBOUND || !risk_is_vast(&rule->prefix)) {
		*add_prefix(&table->listed, &rule->prefix, 0) = 1;
		reverse_zones_add(&table->zones, &rule->prefix, 0);
	}
}

static void
add_name_row(struct table *table, struct map *map, size_t index)
{
	const struct rule *rule = &table->rules[index];
	const char *name = rule->name;
	bool added = true;

	push(table, map_add(map, name, strlen(name), NULL), index);
	if (rule->kind == RULE_SEARCH || (rule->scope & SCOPE_BELOW))
		map_add(&table->parents, name, strlen(name), &added);
	for (; added && (name = strchr(name, '.')) != NULL; name++)
		map_add(&table->parents, name + 1, strlen(name + 1), &added);
}

struct table *
table_new(const struct rule_list *rules)
{
	struct table *table = mem_zeroed(1, sizeof *table);

	table->rules = rules->rules;
	table->next = mem_zeroed(rules->count, sizeof *table->next);
	table->names = table->suffixes = MAP_OF(chain);
	for (size_t i = 0; i < rules->count; i++) {
		enum rule_kind kind = rules->rules[i].kind;

		if (kind == RULE_HOUSEKEEPING || kind == RULE_ETHER)
			push(table, &table->plain[kind], i);
		else if (kind == RULE_NAME || kind == RULE_LOOKUP)
			add_name_row(table, &table->names, i);
		else if (kind == RULE_SEARCH)
			add_name_row(table, &table->suffixes, i);
		else if (kind != RULE_PIN && rules->rules[i].prefix.addr.family != ADDR_NONE)
			add_address_row(table, i);
	}
	return table;
}

void
table_ignore_nat64(struct table *table)
{
	table->ignores_nat64 = true;
}

struct addr
table_real_address(const struct table *table, const struct addr *addr)
{
	return table->ignores_nat64 ? *addr : addr_behind_nat64(addr);
}

void
table_free(struct table *table)
{
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		map_free(&table->addresses[kind].chains, NULL);
	map_free(&table->listed.chains, NULL);
	map_free(&table->names, NULL);
	map_free(&table->suffixes, NULL);
	map_free(&table->parents, NULL);
	map_free(&table->zones, NULL);
	free(table->next);
	free(table);
}

static bool
covers_proto(const struct rule *rule, uint32_t proto)
{
	if (rule->has_proto)
		return rule->proto == proto;
	if (rule->kind == RULE_HOUSEKEEPING || rule->kind == RULE_LOOKUP)
		return true;
	if (rule->kind == RULE_BROKER)
		return proto == PROTO_TCP;
	if (rule->kind != RULE_NAME && rule->port_count == 0)
		return proto < PROTO_ETHER;
	return proto == PROTO_TCP || proto == PROTO_UDP;
}

static bool
has_method(const struct rule *rule, const struct request *request)
{
	bool is_read = strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;

	return narrowing_lists_all(rule->methods, request->method) && *request->method != '\0' &&
	    !request->upgrade && !(is_read && request->body_bytes > 0);
}

bool
table_lets_through(const struct rule *rule, const struct request *request)
{
	if (!rule_is_narrowed(rule))
		return true;
	return request->path != NULL && !request->odd &&
	    (rule->url_path == NULL ||
	        (!request->cut && narrowing_path_is_under(request->path, rule->url_path))) &&
	    (rule->methods == NULL || has_method(rule, request)) &&
	    (rule->credentials == NULL ||
	        (request->credentials != NULL &&
	            narrowing_lists_all(rule->credentials, request->credentials)));
}

static bool
passes_filter(const struct rule *rule, const struct path_query *query)
{
	if (rule->kind != RULE_NAME && rule->kind != RULE_ADDRESS)
		return true;
	return !((query->only & ONLY_WHOLE_ROWS) && rule_is_narrowed(rule)) &&
	    !((query->only & ONLY_EXPECTING_ROWS) && !rule->expects_canaries) &&
	    !((query->only & ONLY_SNI_OPTIONAL) && rule->kind == RULE_NAME &&
	        !rule->sni_optional) &&
	    (query->request == NULL || table_lets_through(rule, query->request));
}

bool
table_covers(const struct rule *rule, const struct path_query *query)
{
	const struct flow_facts *facts = query->facts;

	if (rule->port_count > 0 &&
	    !(query->has_port && ports_contain(rule->ports, rule->port_count, query->port)))
		return false;
	if (facts == NULL)
		return true;
	if (!covers_proto(rule, query->proto) || !passes_filter(rule, query))
		return false;
	if (rule->has_uid && !(facts->sender.has_uid && facts->sender.uid == rule->uid))
		return false;
	return rule->from.addr.family == ADDR_NONE ||
	    prefix_contains(&rule->from, &facts->ends.local);
}

const struct rule *
table_better(const struct rule *a, const struct rule *b)
{
	if (a == NULL || b == NULL)
		return a != NULL ? a : b;
	if (a->exception != b->exception)
		return a->exception ? b : a;
	return a < b ? a : b;
}

static const struct rule *
best_in_chain(
    const struct table *table, chain link, const struct path_query *query, bool only_exceptions)
{
	const struct rule *best = NULL;

	for (; link != 0; link = table->next[link - 1])
		if ((!only_exceptions || table->rules[link - 1].exception) &&
		    table_covers(&table->rules[link - 1], query))
			best = table_better(best, &table->rules[link - 1]);
	return best;
}

static const struct rule *
best_for_address(const struct table *table, const struct address_index *index,
    const struct addr *addr, const struct path_query *query, bool only_exceptions)
{
	bool v6 = addr->family == ADDR_V6;
	const struct rule *best = NULL;

	for (size_t i = 0; addr->family != ADDR_NONE && i < index->length_count[v6]; i++) {
		struct address_key key = {prefix_of(addr, index->lengths[v6][i]), 0};

		for (int by_port = 0; by_port < (query->has_port ? 2 : 1);
		     by_port++, key.port = query->port)
			best = table_better(best,
			    best_in_chain(table, find_chain(&index->chains, &key, sizeof key),
			        query, only_exceptions));
	}
	return best;
}

static const struct rule *
best_in_index(const struct table *table, const struct address_index *index, const struct addr *addr,
    const struct path_query *query, bool only_exceptions)
{
	const struct rule *best = best_for_address(table, index, addr, query, only_exceptions);
	struct addr real = table_real_address(table, addr);

	return real.family == addr->family
	    ? best
	    : table_better(best, best_for_address(table, index, &real, query, only_exceptions));
}

const struct rule *
table_find_address(const struct table *table, enum rule_kind kind, const struct addr *addr,
    const struct path_query *query)
{
	return best_in_index(table, &table->addresses[kind], addr, query, false);
}

const struct rule *
table_find_exception(
    const struct table *table, const struct addr *addr, const struct path_query *query)
{
	return best_in_index(table, &table->addresses[RULE_ADDRESS], addr, query, true);
}

const struct rule *
table_find_plain(const struct table *table, enum rule_kind kind, const struct path_query *query)
{
	return best_in_chain(table, table->plain[kind], query, false);
}

/* Visits the rows keyed by the name, and then those keyed by each of its parents. */
static void
each_in(const struct table *table, const struct map *map, const char *name, table_visitor *visit,
    void *context)
{
	const char *whole = name;

	for (enum name_scope scope = SCOPE_EXACT; map->count > 0; scope = SCOPE_BELOW) {
		for (chain link = find_chain(map, name, strlen(name)); link != 0;
		     link = table->next[link - 1]) {
			const struct rule *rule = &table->rules[link - 1];

			if (((rule->kind == RULE_SEARCH ? SCOPE_BELOW : rule->scope) & scope) &&
			    rule_reaches(rule, whole))
				visit(context, rule);
		}
		/* An empty label, as in ".pkg.example", is below nothing. */
		if (*name == '.' || (name = strchr(name, '.')) == NULL)
			return;
		name++;
	}
}

void
table_each_name(const struct table *table, const char *name, table_visitor *visit, void *context)
{
	each_in(table, &table->names, name, visit, context);
}

void
table_each_search(const struct table *table, const char *name, table_visitor *visit, void *context)
{
	each_in(table, &table->suffixes, name, visit, context);
}

struct name_search {
	const struct path_query *query;
	const struct rule *best;
};

static void
consider_name_row(void *context, const struct rule *rule)
{
	struct name_search *search = context;

	if (rule->kind == RULE_NAME && table_covers(rule, search->query))
		search->best = table_better(search->best, rule);
}

const struct rule *
table_find_name(const struct table *table, const char *name, const struct path_query *query)
{
	struct name_search search = {query, NULL};

	/* A server may stop reading "drop.test/.pkg.example" long before the allowed suffix. */
	if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] == '\0')
		table_each_name(table, name, consider_name_row, &search);
	return search.best;
}

const struct rule *
table_find_resolver(const struct table *table, const struct addr *addr, uint16_t port)
{
	struct path_query query = {.has_port = true, .port = port};

	return table_find_address(table, RULE_RESOLVER, addr, &query);
}

static bool
is_listed(const struct table *table, const struct addr *addr)
{
	bool v6 = addr->family == ADDR_V6;

	for (size_t i = 0; i < table->listed.length_count[v6]; i++) {
		struct address_key key = {prefix_of(addr, table->listed.lengths[v6][i]), 0};

		if (find_chain(&table->listed.chains, &key, sizeof key) != 0)
			return true;
	}
	return false;
}

bool
table_lists_address(const struct table *table, const struct addr *addr)
{
	struct addr real = table_real_address(table, addr);

	return is_listed(table, addr) || is_listed(table, &real);
}

bool
table_lists_within(const struct table *table, const struct prefix *zone)
{
	return reverse_zones_have(&table->zones, zone, UINT64_MAX);
}

bool
table_is_parent(const struct table *table, const char *name)
{
	return map_find(&table->parents, name, strlen(name)) != NULL;
}
