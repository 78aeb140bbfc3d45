/* Findings as they happen: each is said once, and a flood takes only a few lines. */
#include <stdlib.h>

#include "tests/unit/unit.h"
#include "tools/render/announce.h"

static char *said;
static size_t said_size;
static FILE *out;

static void
set_up(void)
{
	out = open_memstream(&said, &said_size);
}

static void
tear_down(void)
{
	fclose(out);
	free(said);
}

static struct stored_flow
flow_to(const char *verdict, uint16_t port)
{
	struct stored_flow flow = {.run_id = 1, .verdict = verdict, .reason = "no-path"};

	flow.facts.id = port;
	flow.facts.ends =
	    (struct endpoints){.proto = PROTO_TCP, .has_ports = true, .remote_port = port};
	ck_assert(addr_parse("203.0.113.66", &flow.facts.ends.remote));
	return flow;
}

static size_t
times_said(const char *text)
{
	size_t count = 0;

	for (const char *at = said; (at = strstr(at, text)) != NULL; at++)
		count++;
	return count;
}

static void
announce_scan(struct announcer *announcer, const char *verdict)
{
	for (uint16_t port = 1; port <= 1000; port++) {
		const struct stored_flow flow = flow_to(verdict, port);

		announce_stored(announcer, &flow);
	}
}

START_TEST(a_scan_is_folded_and_hides_no_leak)
{
	struct announcer *announcer = announce_new(out, false);
	struct stored_flow leak = flow_to("leak", 4444);

	leak.name = "\033]0;title\a";
	announce_scan(announcer, "blocked");
	for (int i = 0; i < 3; i++)
		announce_stored(announcer, &leak);
	fflush(out);
	ck_assert_uint_eq(times_said(":4444"), 1);
	announce_free(announcer);
	ck_assert_uint_lt(times_said("\n"), 25);
	ck_assert_uint_eq(times_said("2 more leak flows"), 1);
	ck_assert_uint_eq(times_said("203.0.113.66:13-1000"), 1);
	ck_assert_uint_eq(times_said("\033"), 0);
}
END_TEST

START_TEST(a_canary_is_said_once_even_on_an_allowed_flow)
{
	struct announcer *announcer = announce_new(out, false);
	struct canary_hit hit = {"api-key", ENCODING_HEX, 12, .bytes_total = 20};
	struct stored_flow flow = flow_to("allowed", 443);

	flow.facts.hits = &hit;
	flow.facts.hit_count = 1;
	announce_stored(announcer, &flow);
	announce_stored(announcer, &flow);
	announce_free(announcer);
	ck_assert_str_eq(said,
	    "Canary api-key: 12 of 20 bytes, hex, sent to tcp 203.0.113.66:443 (allowed), flow "
	    "443\n");
}
END_TEST

START_TEST(expected_hits_hide_no_other)
{
	struct announcer *announcer = announce_new(out, false);
	struct canary_hit hit = {"api-key", ENCODING_HEX, 12, .bytes_total = 20};
	struct stored_flow flow = flow_to("allowed", 443);

	flow.facts.hits = &hit;
	flow.facts.hit_count = 1;
	flow.canaries = "expected";
	for (uint8_t host = 1; host <= 100; host++) {
		flow.facts.ends.remote.bytes[3] = host;
		announce_stored(announcer, &flow);
	}
	flow.facts.ends.remote.bytes[3] = 1;
	flow.canaries = NULL;
	announce_stored(announcer, &flow);
	announce_free(announcer);
	ck_assert_uint_eq(times_said("Canary api-key"), 1);
	ck_assert_uint_eq(times_said("Expected canary api-key"), 12);
	ck_assert_uint_eq(times_said("more canary hit"), 0);
}
END_TEST

START_TEST(json_holds_nothing_back)
{
	struct announcer *announcer = announce_new(out, true);

	announce_scan(announcer, "leak");
	announce_free(announcer);
	ck_assert_uint_eq(times_said("\n"), 1000);
	ck_assert_uint_eq(times_said("{\"type\":\"finding\""), 1000);
}
END_TEST

SUITE(announce)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_scan_is_folded_and_hides_no_leak);
	tcase_add_test(tests, a_canary_is_said_once_even_on_an_allowed_flow);
	tcase_add_test(tests, expected_hits_hide_no_other);
	tcase_add_test(tests, json_holds_nothing_back);
}
