/*
 * One bzip2 stream. Its start is checked here first, since "BZ" is common in text. A few bytes can
 * stand for a whole block, which is worked through before any of it comes out.
 */
#include <bzlib.h>

#include "sensor/secret/unwrap/table.h"

/* The digit gives the size of a block, and the first block's own magic follows it. */
static const char opening[] = "BZh91AY&SY";
enum { LEVEL_AT = 3, OPENING_SIZE = sizeof opening - 1, BLOCK_UNIT = 100000 };
/* This reaches into the map of the bytes that the block uses, and ends before its data. */
enum { HEADER_SIZE = 32 };

struct bzip2 {
	bz_stream stream;
	size_t header_size, block_size;
	uint8_t header[HEADER_SIZE];
	struct cursor held; /* of the header, what the library has not taken yet */
};

static enum unwrap_step
decode(bz_stream *stream, struct cursor *in, struct unwrapped *out)
{
	int status;

	stream->next_in = (char *)in->at;
	stream->avail_in = (unsigned)in->left;
	stream->next_out = (char *)out->bytes;
	stream->avail_out = sizeof out->bytes;
	status = BZ2_bzDecompress(stream);
	*in = cur_make(stream->next_in, stream->avail_in);
	out->size = sizeof out->bytes - stream->avail_out;
	if (status == BZ_OK)
		return stream->avail_out == 0 ? UNWRAP_NEEDS_ROOM : UNWRAP_NEEDS_INPUT;
	if (status == BZ_MEM_ERROR)
		return UNWRAP_TOO_LARGE;
	return status == BZ_STREAM_END ? UNWRAP_ENDED : UNWRAP_NOT_WRAPPED;
}

static bool
fits_header(size_t at, uint8_t byte)
{
	if (at == LEVEL_AT)
		return byte >= '1' && byte <= '9';
	return at >= OPENING_SIZE || byte == (uint8_t)opening[at];
}

/* A block that breaks off is a gap, so text that only quotes the opening must not pass for one. */
static bool
is_text(const uint8_t *header)
{
	static const uint8_t usual[] = {'\t', '\n', '\r', '\033'};

	for (size_t at = OPENING_SIZE; at < HEADER_SIZE; at++)
		if (header[at] < ' ' && memchr(usual, header[at], sizeof usual) == NULL)
			return false;
	return true;
}

static enum unwrap_step
read_bzip2(void *state, struct cursor *in, struct unwrapped *out)
{
	struct bzip2 *bzip2 = state;
	enum unwrap_step step;

	if (bzip2->held.left > 0 &&
	    (step = decode(&bzip2->stream, &bzip2->held, out)) != UNWRAP_NEEDS_INPUT)
		return step;
	if (bzip2->block_size > 0)
		return decode(&bzip2->stream, in, out);
	for (uint8_t byte; bzip2->header_size < HEADER_SIZE;) {
		if (!cur_u8(in, &byte))
			return UNWRAP_NEEDS_INPUT;
		if (!fits_header(bzip2->header_size, byte))
			return UNWRAP_NOT_WRAPPED;
		bzip2->header[bzip2->header_size++] = byte;
	}
	if (is_text(bzip2->header))
		return UNWRAP_NOT_WRAPPED;
	out->deposit = bzip2->block_size = (size_t)(bzip2->header[LEVEL_AT] - '0') * BLOCK_UNIT;
	if (BZ2_bzDecompressInit(&bzip2->stream, 0, 0) != BZ_OK)
		return UNWRAP_TOO_LARGE;
	/* The deposit is charged before any work is done. */
	bzip2->held = cur_make(bzip2->header, HEADER_SIZE);
	return UNWRAP_NEEDS_ROOM;
}

/* By bzip2(1), under "Memory management". */
static size_t
bzip2_footprint(const void *state)
{
	size_t block_size = ((const struct bzip2 *)state)->block_size;

	return block_size > 0 ? BLOCK_UNIT + 4 * block_size : 0;
}

/* The library does not tell where blocks end. */
static bool
has_begun(const void *state)
{
	return ((const struct bzip2 *)state)->block_size > 0;
}

static void
release_bzip2(void *state)
{
	BZ2_bzDecompressEnd(&((struct bzip2 *)state)->stream);
}

const struct wrapping bzip2_wrapping = {.state_size = sizeof(struct bzip2),
    .read = read_bzip2,
    .footprint = bzip2_footprint,
    .release = release_bzip2,
    .is_mid_block = has_begun};
