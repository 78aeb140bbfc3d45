/* Every way of searching that this processor has, against a byte at a time. */
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/secret/unwrap/class_runs.h"
#include "tests/unit/unit.h"

enum { TRIALS = 3000, SIZE_MOST = 300, LONG_TRIALS = 400 };

struct trial {
	bool has[2][UINT8_MAX + 1];
	struct byte_class classes[2];
	struct cursor bytes;
	size_t at;
	unsigned least;
};

/* From nearly empty classes to nearly full ones, since only those have long runs. */
static struct trial
draw_trial(unsigned seed, size_t size_most)
{
	struct trial trial = {0};
	size_t size = (size_t)rand_r(&seed) % size_most;
	unsigned values = rand_r(&seed) % 2 ? 128 : 256;
	uint8_t *bytes = mem_alloc(size);

	for (size_t i = 0; i < COUNT_OF(trial.classes); i++) {
		int rarity = 2 << rand_r(&seed) % 6, is_dense = rand_r(&seed) % 2;

		for (unsigned byte = 0; byte < values; byte++) {
			trial.has[i][byte] = (rand_r(&seed) % rarity != 0) == is_dense;
			if (trial.has[i][byte])
				class_add(&trial.classes[i], (uint8_t)byte);
		}
	}
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)((unsigned)rand_r(&seed) % (i % 50 == 0 ? 256 : values));
	trial.bytes = cur_make(bytes, size);
	trial.at = (size_t)rand_r(&seed) % (size + 1);
	trial.least = 1 + (unsigned)rand_r(&seed) % CLASS_RUN_MAX;
	return trial;
}

static size_t
first_run(const struct trial *trial)
{
	for (size_t at = trial->at, length = 0; at < trial->bytes.left; at++) {
		length = trial->has[0][trial->bytes.at[at]] ? length + 1 : 0;
		if (length == trial->least)
			return at + 1 - length;
	}
	return trial->bytes.left;
}

static size_t
first_pair(const struct trial *trial)
{
	for (size_t at = trial->at; at + 1 < trial->bytes.left; at++)
		if (trial->has[0][trial->bytes.at[at]] && trial->has[1][trial->bytes.at[at + 1]])
			return at;
	return trial->bytes.left;
}

static bool
lists_all(const struct class_search *search, const struct trial *trial)
{
	uint16_t *places = mem_zeroed(trial->bytes.left + CLASS_LIST_SPARE, sizeof *places);
	size_t count = search->list(trial->classes, trial->bytes, places), seen = 0;
	bool right = true;

	for (size_t at = 0; at < trial->bytes.left; at++)
		if (trial->has[0][trial->bytes.at[at]])
			right &= places[seen++] == at;
	free(places);
	return right && seen == count;
}

static bool
maps_all(const struct class_search *search, const struct trial *trial)
{
	uint64_t starts[CLASS_PART_BLOCKS];
	bool has_any = search->map_runs(trial->classes, trial->bytes, trial->least, starts);
	bool right = true, seen = false;

	for (size_t at = trial->bytes.left, length = 0; at-- > 0;) {
		length = trial->has[0][trial->bytes.at[at]] ? length + 1 : 0;
		seen |= length >= trial->least;
		right &=
		    (starts[at / CLASS_BLOCK] >> at % CLASS_BLOCK & 1) == (length >= trial->least);
	}
	return right && seen == has_any;
}

START_TEST(every_search_gives_the_same_answers)
{
	ck_assert(class_searches->list != NULL);
	for (unsigned seed = 0; seed < TRIALS; seed++) {
		struct trial trial = draw_trial(seed, SIZE_MOST);

		for (const struct class_search *search = class_searches; search->list != NULL;
		     search++)
			ck_assert_msg(search->find_run(trial.classes, trial.bytes, trial.at,
			                  trial.least) == first_run(&trial) &&
			        search->find_pair(trial.classes, trial.bytes, trial.at) ==
			            first_pair(&trial) &&
			        lists_all(search, &trial) && maps_all(search, &trial),
			    "search %td, seed %u", search - class_searches, seed);
		free((void *)trial.bytes.at);
	}
}
END_TEST

START_TEST(runs_are_found_whole_across_parts)
{
	for (unsigned seed = 0; seed < LONG_TRIALS; seed++) {
		struct trial trial = draw_trial(seed, (size_t)4 * CLASS_PART_MAX);
		struct class_runs runs;
		bool right = true;

		/* One run may then span parts, or reach the end. */
		for (size_t at = trial.at, end = seed % 2 * (at + (size_t)seed * 40);
		     at + 1 < LESSER(end, trial.bytes.left); at++)
			((uint8_t *)trial.bytes.at)[at + 1] = trial.bytes.at[at];
		class_runs_begin(&runs, trial.classes, trial.bytes, trial.least);
		for (int pass = 0; pass < 2; pass++, trial.at = 0)
			while (right && trial.at < trial.bytes.left) {
				size_t start = first_run(&trial), end = start;

				while (end < trial.bytes.left && trial.has[0][trial.bytes.at[end]])
					end++;
				right = class_runs_find(&runs, trial.at) == start &&
				    (start == end || class_runs_end(&runs, start) == end);
				trial.at = end;
			}
		ck_assert_msg(right, "seed %u", seed);
		free((void *)trial.bytes.at);
	}
}
END_TEST

START_TEST(ascii_ends_at_the_first_other_byte)
{
	uint8_t bytes[600];

	for (size_t other = 0; other <= sizeof bytes; other++) {
		memset(bytes, 0x7f, sizeof bytes);
		if (other < sizeof bytes)
			bytes[other] = 0x80;
		for (const struct class_search *search = class_searches; search->list != NULL;
		     search++)
			for (size_t at = 0; at <= other; at += 37)
				ck_assert_uint_eq(
				    search->ascii_end(cur_make(bytes, sizeof bytes), at), other);
	}
}
END_TEST

SUITE(byte_class)
{
	tcase_add_test(tests, every_search_gives_the_same_answers);
	tcase_add_test(tests, runs_are_found_whole_across_parts);
	tcase_add_test(tests, ascii_ends_at_the_first_other_byte);
}
