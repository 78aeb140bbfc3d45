/* Finding, ageing and evicting open flows. */
#include "sensor/base/timestamp.h"
#include "sensor/flow/flow_table.h"
#include "tests/unit/samples.h"

static struct endpoints
ends_of(size_t number)
{
	struct endpoints ends = {.proto = PROTO_UDP,
	    .local_port = (uint16_t)(number / 4),
	    .has_ports = true,
	    .place = number / 2 % 2};

	ends.local.family = ends.remote.family = number % 2 ? ADDR_V4 : ADDR_V6;
	return ends;
}

static struct flow *
add(struct flow_table *table, size_t number, int64_t now)
{
	struct endpoints ends = ends_of(number);
	struct flow *flow = flow_new(&ends);

	flow_table_insert(table, flow, now);
	return flow;
}

START_TEST(the_table_agrees_with_an_array)
{
	struct flow *known[4000] = {0};
	struct flow_table *table = flow_table_new();
	uint64_t chance = 1;
	size_t wrong = 0;

	for (int step = 0; step < 100000; step++) {
		size_t number = sample_below(&chance, COUNT_OF(known));
		struct endpoints ends = ends_of(number);

		wrong += flow_table_find(table, &ends) != known[number];
		if (known[number] == NULL) {
			known[number] = add(table, number, 0);
			continue;
		}
		flow_table_remove(table, known[number]);
		flow_free(known[number]);
		known[number] = NULL;
	}
	ck_assert_uint_eq(wrong, 0);
	flow_table_free(table);
}
END_TEST

START_TEST(the_flow_that_was_quiet_longest_goes_first)
{
	struct flow_table *table = flow_table_new();
	struct flow *busy = add(table, 0, 0), *quiet = add(table, 1, SECOND);

	flow_table_touch(table, busy, true, 60 * SECOND);
	ck_assert_ptr_null(flow_table_idle(table, 61 * SECOND));
	ck_assert_ptr_eq(flow_table_idle(table, 3600 * SECOND), quiet);
	ck_assert_ptr_null(flow_table_surplus(table));
	busy->name_bytes = FLOW_MEMORY_MAX;
	flow_table_touch(table, busy, true, 62 * SECOND);
	ck_assert_ptr_eq(flow_table_surplus(table), quiet);
	flow_table_free(table);
}
END_TEST

SUITE(flow_table)
{
	tcase_add_test(tests, the_table_agrees_with_an_array);
	tcase_add_test(tests, the_flow_that_was_quiet_longest_goes_first);
}
