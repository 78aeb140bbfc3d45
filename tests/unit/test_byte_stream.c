/* Streams that are long enough to be read ahead, in pieces of seeded sizes. */
#define ZLIB_CONST
#include <zlib.h>

#include "sensor/capture/file/byte_stream.h"
#include "sensor/capture/file/read_ahead.h"
#include "tests/unit/samples.h"

enum { SEEDS = 6 };
#define LONG_SIZE (24 * READ_AHEAD_BLOCK_SIZE)

/* Each word is its own offset, so a byte in the wrong place shows. */
static struct buffer
numbered(size_t size)
{
	struct buffer bytes = {0};

	for (uint32_t at = 0; at < size; at += sizeof at)
		buffer_add(&bytes, &at, sizeof at);
	bytes.size = size;
	return bytes;
}

static struct buffer
gzipped(const struct buffer *plain)
{
	z_stream stream = {.next_in = plain->data, .avail_in = (uInt)plain->size};
	struct buffer packed = {0};

	ck_assert_int_eq(deflateInit2(&stream, Z_NO_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS,
	                     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY),
	    Z_OK);
	stream.avail_out = (uInt)deflateBound(&stream, plain->size);
	stream.next_out = buffer_extend(&packed, stream.avail_out);
	ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
	packed.size -= stream.avail_out;
	deflateEnd(&stream);
	return packed;
}

static void
open_memory(struct byte_stream *input, const struct buffer *bytes)
{
	byte_stream_open(
	    input, (struct byte_origin){.fd = -1, .memory = cur_make(bytes->data, bytes->size)});
}

/* Takes or discards one piece. Returns false at the end, where what is left must be right too. */
static bool
step(struct byte_stream *input, const struct buffer *want, uint64_t *chance)
{
	static const size_t bounds[] = {2000, 2000, 2000, 2 * READ_AHEAD_HEADROOM,
	    2 * READ_AHEAD_HEADROOM, 2 * READ_AHEAD_HEADROOM};
	size_t at = (size_t)byte_stream_position(input);
	size_t bound = sample_below(chance, 200) == 0
	    ? 3 * READ_AHEAD_BLOCK_SIZE
	    : bounds[sample_below(chance, COUNT_OF(bounds))];
	size_t size = 1 + sample_below(chance, bound);
	struct cursor piece;
	bool is_whole;

	if (sample_below(chance, 8) == 0)
		return byte_stream_discard(input, size);
	if (!(is_whole = byte_stream_take(input, size, &piece)))
		piece = input->ready;
	ck_assert(at + piece.left <= want->size &&
	    cur_equal(piece, cur_make(want->data + at, piece.left)));
	return is_whole;
}

static void
expect_all(const struct buffer *stored, const struct buffer *want, enum byte_supply_state state,
    uint64_t chance)
{
	struct byte_stream input;

	open_memory(&input, stored);
	while (step(&input, want, &chance))
		continue;
	ck_assert_ptr_nonnull(input.ahead);
	ck_assert_int_eq(input.supply.state, state);
	ck_assert_uint_eq(input.supply.produced, want->size);
	byte_stream_close(&input);
}

START_TEST(every_byte_comes_once_and_in_its_place)
{
	struct buffer plain = numbered(LONG_SIZE + (size_t)_i * 100003);

	expect_all(&plain, &plain, BYTES_ENDED, (uint64_t)_i + 1);
	buffer_free(&plain);
}
END_TEST

START_TEST(how_gzip_ends_is_told_behind_its_last_byte)
{
	struct buffer plain = numbered(LONG_SIZE), packed = gzipped(&plain);

	expect_all(&packed, &plain, BYTES_ENDED, 1);
	packed.size--;
	expect_all(&packed, &plain, BYTES_GZIP_CUT, 2);
	packed.data[packed.size++] ^= 1;
	expect_all(&packed, &plain, BYTES_GZIP_CORRUPT, 3);
	buffer_free(&packed);
	buffer_free(&plain);
}
END_TEST

START_TEST(one_stream_is_read_ahead_until_it_is_closed_midway)
{
	struct buffer plain = numbered(LONG_SIZE);
	struct byte_stream first, second;
	uint64_t chance = 1;

	open_memory(&first, &plain);
	open_memory(&second, &plain);
	ck_assert(byte_stream_discard(&first, LONG_SIZE / 2));
	ck_assert(byte_stream_discard(&second, LONG_SIZE / 2));
	ck_assert(first.ahead != NULL && second.ahead == NULL);
	byte_stream_close(&first);
	while (step(&second, &plain, &chance))
		continue;
	ck_assert(second.ahead != NULL && second.supply.produced == LONG_SIZE);
	byte_stream_close(&second);
	buffer_free(&plain);
}
END_TEST

SUITE(byte_stream)
{
	tcase_add_loop_test(tests, every_byte_comes_once_and_in_its_place, 0, SEEDS);
	tcase_add_test(tests, how_gzip_ends_is_told_behind_its_last_byte);
	tcase_add_test(tests, one_stream_is_read_ahead_until_it_is_closed_midway);
}
