/* Putting bytes back in order, and counting each of them once. */
#include "sensor/flow/ranges.h"
#include "sensor/proto/reassembly.h"
#include "tests/unit/samples.h"

static struct buffer delivered;

static bool
take_bytes(void *context, struct cursor *data)
{
	struct cursor part = cur_take_up_to(data, 3);

	buffer_add(context, part.at, part.left);
	return true;
}

static void
take_hole(void *context, uint64_t size)
{
	buffer_printf(context, "[%u]", (unsigned)size);
}

static uint64_t
want_all(void *context)
{
	(void)context;
	return 0;
}

static const struct stream_reader reader = {&delivered, take_bytes, take_hole, want_all};

static const struct {
	struct {
		int64_t offset;
		const char *text;
		uint32_t missing;
	} pieces[3];
	const char *delivered;
	bool conflict;
} rows[] = {
    {{{4, "ef", 0}, {2, "cd", 0}, {0, "ab", 0}}, "abcdef", false},
    {{{0, "abcd", 0}, {2, "cdef", 0}, {0, "a", 0}}, "abcdef", false},
    {{{0, "ab", 0}, {5, "fg", 0}}, "ab[3]fg", false},
    {{{0, "ab", 2}, {4, "ef", 0}}, "ab[2]ef", false},
    {{{-2, "..ab", 0}}, "ab", false},
    {{{0, "abcd", 0}, {3, "Xe", 0}}, "abcde", true},
    {{{2, "cd", 0}, {2, "cX", 0}, {0, "ab", 0}}, "abcd", true},
    {{{2, "X", 0}, {0, "abcd", 0}}, "abcd", true},
};

START_TEST(pieces_come_out_in_order)
{
	struct stream stream = {0};

	for (size_t i = 0; i < COUNT_OF(rows[_i].pieces) && rows[_i].pieces[i].text != NULL; i++)
		stream_add(&stream, rows[_i].pieces[i].offset,
		    cur_make(rows[_i].pieces[i].text, strlen(rows[_i].pieces[i].text)),
		    rows[_i].pieces[i].missing, &reader);
	stream_flush(&stream, 0, &reader);
	ck_assert_str_eq(buffer_text(&delivered), rows[_i].delivered);
	ck_assert(stream.conflict == rows[_i].conflict);
	stream_free(&stream);
	buffer_free(&delivered);
}
END_TEST

START_TEST(what_waits_and_what_is_remembered_are_bounded)
{
	static const uint8_t block[1000];
	struct stream stream = {0};
	size_t most = 0;

	for (int64_t offset = 1; offset < (int64_t)(2 * STREAM_WAITING_BYTES_MAX);
	     offset += (int64_t)sizeof block) {
		stream_add(&stream, offset, cur_make(block, sizeof block), 0, &reader);
		most = GREATER(most, stream_footprint(&stream));
	}
	ck_assert_uint_le(most, STREAM_WAITING_BYTES_MAX);
	ck_assert_uint_le(stream_footprint(&stream), 4 * STREAM_HISTORY_MAX);
	ck_assert_str_eq(buffer_text(&delivered), "[1]");
	stream_add(&stream, 1, cur_make("X", 1), 0, &reader);
	ck_assert(stream.unchecked || stream.conflict);
	stream_free(&stream);
	buffer_free(&delivered);
}
END_TEST

static bool
take_all(void *context, struct cursor *data)
{
	(void)context;
	return cur_skip(data, data->left);
}

static void
ignore_hole(void *context, uint64_t size)
{
	(void)context, (void)size;
}

/* Segments of every size, some behind bytes that were not captured. */
START_TEST(a_resent_byte_is_compared_or_known_to_be_forgotten)
{
	static const struct stream_reader whole = {NULL, take_all, ignore_hole, NULL};
	static const size_t bounds[] = {20, 1500, 1500, 12000};
	static uint8_t sent[MIB];
	struct stream stream = {.keeps_flight = _i % 2 == 1};
	uint64_t chance = (uint64_t)_i;

	for (size_t at = 0; at < sizeof sent; at++)
		sent[at] = (uint8_t)(1 + sample_below(&chance, UINT8_MAX));
	for (size_t at = 0; at + STREAM_HISTORY_MAX < sizeof sent; at = (size_t)stream.next) {
		size_t size =
		    1 + sample_below(&chance, bounds[sample_below(&chance, COUNT_OF(bounds))]);
		uint32_t missing = sample_below(&chance, 10) == 0 ? 5 : 0;
		size_t age = sample_below(&chance, LESSER(at + size, 2 * STREAM_HISTORY_MAX));
		size_t again = at + size - 1 - age;

		stream_add(&stream, (int64_t)at, cur_make(sent + at, size), missing, &whole);
		memset(sent + at + size, 0, missing);
		stream_add(&stream, (int64_t)again, cur_make(sent + again, age + 1), 0, &whole);
		ck_assert(!stream.conflict);
		ck_assert(!stream.stale || (!stream.keeps_flight && age > STREAM_HISTORY_MAX / 8));
		stream_add(&stream, (int64_t)again, cur_make("", 1), 0, &whole);
		ck_assert(stream.conflict == (sent[again] != 0 && !stream.stale));
		stream.conflict = stream.stale = false;
	}
	ck_assert(stream.keeps_flight || stream_footprint(&stream) <= 2 * STREAM_HISTORY_MAX);
	stream_forget(&stream);
	ck_assert_uint_eq(stream_footprint(&stream), 0);
}
END_TEST

START_TEST(ranges_agree_with_a_bitmap)
{
	bool sent[600] = {0};
	struct ranges ranges = {0};
	uint64_t chance = (uint64_t)_i, missing = COUNT_OF(sent);

	for (int step = 0; step < 200; step++) {
		size_t from = sample_below(&chance, COUNT_OF(sent) - 12),
		       to = from + 1 + sample_below(&chance, 12);
		uint64_t fresh = 0;

		for (size_t at = from; at < to; sent[at++] = true)
			fresh += !sent[at];
		missing -= fresh;
		ck_assert_uint_eq(ranges_add(&ranges, (int64_t)from, (int64_t)to), fresh);
		ck_assert_uint_eq(ranges_missing(&ranges, 0, COUNT_OF(sent)), missing);
	}
	ranges_free(&ranges);
}
END_TEST

START_TEST(past_their_bound_ranges_still_count_new_bytes)
{
	struct ranges ranges = {0};
	uint64_t total = 0;

	for (int64_t i = 0; i < RANGES_MAX + 10; i++)
		total += ranges_add(&ranges, 2 * i, 2 * i + 1);
	ck_assert_uint_eq(total, RANGES_MAX + 10);
	ck_assert_uint_eq(ranges.count, RANGES_MAX);
	ranges_free(&ranges);
}
END_TEST

SUITE(stream)
{
	ADD_ROWS(pieces_come_out_in_order, rows);
	tcase_add_test(tests, what_waits_and_what_is_remembered_are_bounded);
	tcase_add_loop_test(tests, a_resent_byte_is_compared_or_known_to_be_forgotten, 0, 6);
	tcase_add_loop_test(tests, ranges_agree_with_a_bitmap, 0, 4);
	tcase_add_test(tests, past_their_bound_ranges_still_count_new_bytes);
}
