/* Hands out the bytes of a supply in pieces of any size, each of them in one place. */
#ifndef SENSOR_CAPTURE_FILE_BYTE_STREAM_H
#define SENSOR_CAPTURE_FILE_BYTE_STREAM_H

#include "sensor/base/memory.h"
#include "sensor/capture/file/byte_supply.h"

struct byte_stream {
	struct cursor ready;       /* read, and not yet consumed */
	struct byte_supply supply; /* as it stood at the end of `ready` */
	struct read_ahead *ahead;  /* NULL while the supply is read on this thread */
	uint8_t *buffer;
	size_t capacity;
};

void byte_stream_open(struct byte_stream *input, struct byte_origin origin);
void byte_stream_close(struct byte_stream *input);
MUST_CHECK bool byte_stream_fill(struct byte_stream *input, size_t size);
/* Consumes `size` bytes without holding them all at once. */
MUST_CHECK bool byte_stream_discard(struct byte_stream *input, uint64_t size);

/*
 * Shows the next `size` bytes, which the caller bounds. They stay in place until the next call
 * that reads. False if there are fewer; the supply then says why.
 */
static inline MUST_CHECK bool
byte_stream_peek(struct byte_stream *input, size_t size, struct cursor *out)
{
	if (input->ready.left < size && !byte_stream_fill(input, size))
		return false;
	*out = cur_make(input->ready.at, size);
	return true;
}

/* As byte_stream_peek, and consumes them. */
static inline MUST_CHECK bool
byte_stream_take(struct byte_stream *input, size_t size, struct cursor *out)
{
	return byte_stream_peek(input, size, out) && cur_skip(&input->ready, size);
}

/* How many bytes were consumed, counted after gzip. */
static inline uint64_t
byte_stream_position(const struct byte_stream *input)
{
	return input->supply.produced - input->ready.left;
}

#endif
