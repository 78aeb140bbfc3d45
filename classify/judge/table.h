/*
 * The rows, indexed so that a look-up costs the same with 100,000 as with ten. Where several rows
 * fit, an ordinary one wins over an exception, and then the earlier one.
 */
#ifndef CLASSIFY_JUDGE_TABLE_H
#define CLASSIFY_JUDGE_TABLE_H

#include "classify/rules/rule.h"
#include "sensor/facts/facts.h"

enum row_filter {
	ONLY_WHOLE_ROWS = 1 << 0,
	ONLY_EXPECTING_ROWS = 1 << 1,
	ONLY_SNI_OPTIONAL = 1 << 2
};

/* What a row must cover: a protocol and port, as sent by a flow's local end. */
struct path_query {
	const struct flow_facts *facts; /* NULL asks about the port alone */
	uint32_t proto;
	bool has_port;
	uint16_t port;
	unsigned only;                 /* enum row_filter */
	const struct request *request; /* if set, a row that is narrowed must let it through */
};

/* `rules` must outlast the table. */
struct table *table_new(const struct rule_list *rules);
/* Has an address in NAT64's prefix match only its own rows, as in the first edition. */
void table_ignore_nat64(struct table *table);
/* The IPv4 address that `addr` stands for through NAT64, or else `addr`. */
struct addr table_real_address(const struct table *table, const struct addr *addr);
void table_free(struct table *table);

/* Whether the row's path, methods and credentials let the request through. */
bool table_lets_through(const struct rule *rule, const struct request *request);
bool table_covers(const struct rule *rule, const struct path_query *query);
/* The winner of two rows of one table, either of which may be NULL. */
const struct rule *table_better(const struct rule *a, const struct rule *b);

/* For address, inbound, resolver and broker rows. */
const struct rule *table_find_address(const struct table *table, enum rule_kind kind,
    const struct addr *addr, const struct path_query *query);
/* An exception address row, even where an ordinary one fits too. */
const struct rule *table_find_exception(
    const struct table *table, const struct addr *addr, const struct path_query *query);
/* For housekeeping and ether rows. */
const struct rule *table_find_plain(
    const struct table *table, enum rule_kind kind, const struct path_query *query);
const struct rule *table_find_name(
    const struct table *table, const char *name, const struct path_query *query);

typedef void table_visitor(void *context, const struct rule *rule);
/* Visits each name and lookup row that matches `name`, whatever its ports. */
void table_each_name(
    const struct table *table, const char *name, table_visitor *visit, void *context);
/* Visits each search row that `name` ends in. */
void table_each_search(
    const struct table *table, const char *name, table_visitor *visit, void *context);
/* The resolver row that lists this server, whoever asked it; or NULL. */
const struct rule *table_find_resolver(
    const struct table *table, const struct addr *addr, uint16_t port);
/* Whether a row lists this address, on any port. A vast inbound row lists none. */
bool table_lists_address(const struct table *table, const struct addr *addr);
/* Whether a listed address or network lies in a reverse zone. */
bool table_lists_within(const struct table *table, const struct prefix *zone);
/* Whether `name` lies above a name that a name, lookup or search row matches. */
bool table_is_parent(const struct table *table, const char *name);

#endif
