#include "tools/render/announce.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "tools/render/finding.h"
#include "tools/render/group_table.h"

/* In each interval: lines for new findings, lines for canaries, and rows for what was held back. */
enum { FINDING_LINES = 12, HIT_LINES = 12, HELD_ROWS = 4 };
/* Past this many, destinations that were shown long ago are forgotten and may be shown again. */
enum { REMEMBERED_MAX = 20000 };
#define INTERVAL (5 * SECOND)

struct announcer {
	FILE *out;
	bool json;
	int64_t interval_start;
	struct groups shown;
	struct map shown_hits;
	/* Each verdict has its own lines, so that a flood of blocks cannot hold back a leak. */
	struct groups held[VERDICT_BLOCKED + 1];
	unsigned lines[VERDICT_BLOCKED + 1], hit_lines, expected_lines;
	uint64_t held_hits;
};

struct announcer *
announce_new(FILE *out, bool json)
{
	struct announcer *announcer = mem_zeroed(1, sizeof *announcer);

	announcer->out = out;
	announcer->json = json;
	announcer->interval_start = timestamp_monotonic();
	announcer->shown.most = SIZE_MAX; /* end_interval bounds it */
	for (size_t kind = 0; kind <= VERDICT_BLOCKED; kind++)
		announcer->held[kind].most = REMEMBERED_MAX;
	return announcer;
}

static void
announce_hit(
    struct announcer *announcer, const struct stored_flow *flow, const struct canary_hit *hit)
{
	char remote[ADDR_TEXT_SIZE];
	/* Expected hits must not hold back the others, which may go to the same address. */
	bool is_expected = flow->canaries != NULL;
	unsigned *lines = is_expected ? &announcer->expected_lines : &announcer->hit_lines;
	char *key = mem_printf("%s %d %d %s", addr_format(&flow->facts.ends.remote, remote),
	    is_expected, hit->encoding, hit->label);
	bool is_new = map_find(&announcer->shown_hits, key, strlen(key)) == NULL;

	if (is_new && (*lines)++ < HIT_LINES) {
		map_add(&announcer->shown_hits, key, strlen(key), NULL);
		finding_print_hit(announcer->out, flow, hit, 0);
	} else if (is_new && !is_expected) {
		announcer->held_hits++;
	}
	free(key);
}

void
announce_stored(struct announcer *announcer, const struct stored_flow *flow)
{
	int kind = word_index(verdict_words, flow->verdict);

	if (announcer->json) {
		term_status_clear();
		finding_json(&(struct json){.out = announcer->out}, flow);
		return;
	}
	for (size_t i = 0; i < flow->facts.hit_count; i++)
		announce_hit(announcer, flow, &flow->facts.hits[i]);
	if (kind < VERDICT_EXCEPTION)
		return;
	if (announcer->lines[kind] < FINDING_LINES && groups_add(&announcer->shown, flow)) {
		announcer->lines[kind]++;
		finding_print(announcer->out, flow);
	} else {
		groups_add(&announcer->held[kind], flow);
	}
}

static void
print_held(struct groups *held, const char *verdict, FILE *out)
{
	uint64_t rest;

	if (held->flows == 0)
		return;
	term_print(out, finding_style(verdict), "%" PRIu64 " more %s flow%s:\n", held->flows,
	    verdict, finding_plural(held->flows));
	groups_fold(held, HELD_ROWS);
	if ((rest = held->flows - group_table_print(held, HELD_ROWS, false, out, 2)) > 0)
		term_print(out, STYLE_DIM, "  and %" PRIu64 " others\n", rest);
	groups_free(held);
}

static void
end_interval(struct announcer *announcer)
{
	if (announcer->held_hits > 0)
		term_print(announcer->out, STYLE_BAD, "%" PRIu64 " more canary hit%s\n",
		    announcer->held_hits, finding_plural(announcer->held_hits));
	for (size_t kind = 0; kind <= VERDICT_BLOCKED; kind++) {
		print_held(&announcer->held[kind], verdict_words[kind], announcer->out);
		announcer->lines[kind] = 0;
	}
	announcer->hit_lines = announcer->expected_lines = 0;
	announcer->held_hits = 0;
	if (announcer->shown.count + announcer->shown_hits.count > REMEMBERED_MAX) {
		groups_free(&announcer->shown);
		map_free(&announcer->shown_hits, NULL);
	}
	announcer->interval_start = timestamp_monotonic();
}

void
announce_tick(struct announcer *announcer)
{
	if (timestamp_monotonic() - announcer->interval_start >= INTERVAL)
		end_interval(announcer);
	fflush(announcer->out);
}

void
announce_free(struct announcer *announcer)
{
	if (announcer == NULL)
		return;
	end_interval(announcer);
	fflush(announcer->out);
	groups_free(&announcer->shown);
	map_free(&announcer->shown_hits, NULL);
	free(announcer);
}
