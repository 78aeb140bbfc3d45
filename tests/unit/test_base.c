/* The cursor, buffers, maps, times and digests. */
#include "sensor/base/hash.h"
#include "sensor/base/map.h"
#include "sensor/base/timestamp.h"
#include "tests/unit/samples.h"

START_TEST(a_failed_read_consumes_nothing)
{
	struct cursor cur = WIRE("\0\5a"), part;
	uint32_t word;

	ck_assert(!cur_u32(&cur, &word) && !cur_vector(&cur, 2, &part) && !cur_skip(&cur, 4));
	ck_assert(!cur_take(&cur, SIZE_MAX, &part) && !cur_until(&cur, 'z', &part));
	ck_assert_uint_eq(cur.left, 3);
}
END_TEST

START_TEST(a_length_bounds_what_is_inside)
{
	struct cursor cur = WIRE("\3\1\2\3\4\5"), body = {0};
	uint16_t half = 0;

	ck_assert(cur_vector(&cur, 1, &body) && cur_u16(&body, &half));
	ck_assert_uint_eq(half, 0x0102);
	ck_assert(!cur_u16(&body, &half) && cur_u16_in(&cur, true, &half));
	ck_assert_uint_eq(half, 0x0504);
}
END_TEST

START_TEST(a_buffer_keeps_its_text_as_it_grows)
{
	struct buffer buf = {0};

	ck_assert_str_eq(buffer_text(&buf), "");
	for (int i = 0; i < 1000; i++)
		buffer_printf(&buf, "%03d,", i);
	ck_assert_uint_eq(strlen(buffer_text(&buf)), 4000);
	ck_assert_str_eq(buffer_text(&buf) + 3992, "998,999,");
	buffer_free(&buf);
}
END_TEST

START_TEST(a_map_agrees_with_an_array_and_its_values_stay_put)
{
	size_t *known[500] = {0};
	struct map map = MAP_OF(size_t);
	uint64_t chance = 1;
	size_t wrong = 0;

	for (int step = 0; step < 20000; step++) {
		size_t key = sample_below(&chance, COUNT_OF(known));
		bool added;

		wrong += map_find(&map, &key, sizeof key) != known[key];
		if (known[key] != NULL) {
			wrong += *known[key] != key;
			map_remove(&map, &key, sizeof key);
			known[key] = NULL;
		} else {
			known[key] = map_add(&map, &key, sizeof key, &added);
			wrong += !added || *known[key] != 0;
			*known[key] = key;
		}
	}
	ck_assert_uint_eq(wrong, 0);
	map_free(&map, NULL);
}
END_TEST

static const struct {
	int64_t time;
	const char *text;
} times[] = {
    {0, "1970-01-01T00:00:00.000000Z"},
    {951868799 * SECOND + 1, "2000-02-29T23:59:59.000001Z"},
    {2147483648 * SECOND, "2038-01-19T03:14:08.000000Z"},
    {4107542400 * SECOND, "2100-03-01T00:00:00.000000Z"},
    {TIMESTAMP_MAX, "9999-12-31T23:59:59.999999Z"},
};

START_TEST(times_are_written_and_read_back)
{
	char text[TIMESTAMP_TEXT_SIZE];
	int64_t time = -1;

	ck_assert_str_eq(timestamp_format(times[_i].time, text), times[_i].text);
	ck_assert(timestamp_parse(text, &time) && time == times[_i].time);
	text[19] = '\0';
	ck_assert(!timestamp_parse(text, &time));
}
END_TEST

START_TEST(times_out_of_range_become_the_nearer_end)
{
	char text[TIMESTAMP_TEXT_SIZE];

	ck_assert_str_eq(timestamp_format(INT64_MIN, text), "1970-01-01T00:00:00.000000Z");
	ck_assert_str_eq(timestamp_format(INT64_MAX, text), "9999-12-31T23:59:59.999999Z");
}
END_TEST

START_TEST(every_byte_and_the_length_change_a_hash)
{
	uint8_t bytes[41] = {0};
	char text[SHA256_TEXT_SIZE];

	for (size_t size = 1; size <= sizeof bytes; size++) {
		uint64_t plain = hash_keyed(bytes, size);

		ck_assert(plain != hash_keyed(bytes, size - 1));
		for (size_t at = 0; at < size; bytes[at++] = 0) {
			bytes[at] = 1;
			ck_assert(plain != hash_keyed(bytes, size));
		}
	}
	hash_sha256_text("abc", 3, text);
	ck_assert_str_eq(text, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}
END_TEST

START_TEST(all_traits_fit_their_text_and_read_back)
{
	const uint32_t all = 2 * TRAIT_EVICTED - 1;
	char text[TRAITS_TEXT_SIZE];
	uint32_t traits = 0;

	ck_assert(traits_parse(traits_format(all, text), &traits) && traits == all);
	ck_assert(!traits_parse("tls nonsense", &traits));
}
END_TEST

SUITE(base)
{
	tcase_add_test(tests, a_failed_read_consumes_nothing);
	tcase_add_test(tests, a_length_bounds_what_is_inside);
	tcase_add_test(tests, a_buffer_keeps_its_text_as_it_grows);
	tcase_add_test(tests, a_map_agrees_with_an_array_and_its_values_stay_put);
	ADD_ROWS(times_are_written_and_read_back, times);
	tcase_add_test(tests, times_out_of_range_become_the_nearer_end);
	tcase_add_test(tests, every_byte_and_the_length_change_a_hash);
	tcase_add_test(tests, all_traits_fit_their_text_and_read_back);
}
