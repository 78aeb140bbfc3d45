#include "sensor/capture/file/byte_stream.h"

#include <stdlib.h>

#include "sensor/capture/file/read_ahead.h"

/* Large enough to make system calls rare, and small enough to stay in the processor's cache. */
#define BUFFER_SIZE (256 * KIB)
/* Most files are short, and most passes look only at a file's start. */
#define READ_AHEAD_FROM (4 * MIB)

void
byte_stream_open(struct byte_stream *input, struct byte_origin origin)
{
	*input = (struct byte_stream){.buffer = mem_alloc(BUFFER_SIZE), .capacity = BUFFER_SIZE};
	byte_supply_open(&input->supply, origin);
}

void
byte_stream_close(struct byte_stream *input)
{
	read_ahead_stop(input->ahead);
	byte_supply_close(&input->supply);
	free(input->buffer);
}

/* Moves what is ready to the start of the buffer, and makes that hold at least `size` bytes. */
static void
gather(struct byte_stream *input, size_t size)
{
	struct cursor held = input->ready;
	uint8_t *old = NULL;

	if (GREATER(size, held.left) > input->capacity) {
		old = input->buffer;
		input->capacity = GREATER(size, held.left);
		input->buffer = mem_alloc(input->capacity);
	}
	if (held.left > 0 && held.at != input->buffer)
		memmove(input->buffer, held.at, held.left);
	free(old);
	input->ready.at = input->buffer;
}

/* A block is copied only behind more than fits in its headroom. */
static void
add_block(struct byte_stream *input, size_t wanted)
{
	size_t held = input->ready.left, size;
	uint8_t *block;

	gather(input, held > READ_AHEAD_HEADROOM ? wanted + READ_AHEAD_BLOCK_SIZE : held);
	block = read_ahead_next(input->ahead, &size, &input->supply);
	if (held > READ_AHEAD_HEADROOM)
		memcpy(input->buffer + held, block, size);
	else
		input->ready.at = memcpy(block - held, input->buffer, held);
	input->ready.left += size;
}

bool
byte_stream_fill(struct byte_stream *input, size_t size)
{
	struct byte_supply *supply = &input->supply;
	size_t held = input->ready.left;

	if (input->ahead == NULL && supply->state == BYTES_OPEN &&
	    supply->produced >= READ_AHEAD_FROM)
		input->ahead = read_ahead_start(supply);
	if (input->ahead != NULL) {
		while (input->ready.left < size && supply->state == BYTES_OPEN)
			add_block(input, size);
	} else if (held < size) {
		gather(input, size);
		input->ready.left += byte_supply_read(
		    supply, input->buffer + held, size - held, input->capacity - held);
	}
	return input->ready.left >= size;
}

bool
byte_stream_discard(struct byte_stream *input, uint64_t size)
{
	while (size > 0) {
		if (input->ready.left == 0 && !byte_stream_fill(input, 1))
			return false;
		size -= cur_take_up_to(&input->ready, (size_t)LESSER(size, input->capacity)).left;
	}
	return true;
}
