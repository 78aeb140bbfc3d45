#include "sensor/capture/file/byte_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "sensor/base/memory.h"

/* Large enough to make system calls rare, and small enough to stay in the processor's cache. */
#define BUFFER_SIZE (256 * KIB)

enum { WINDOW_BITS_FOR_GZIP = 16 + MAX_WBITS };

struct gunzip {
	z_stream stream;
	bool between_members;
	uint8_t input[32 * KIB];
};

/* Returns the count, which is 0 at the end and after a failure. */
static size_t
read_stored(struct byte_stream *input, uint8_t *out, size_t size)
{
	struct byte_stream_origin *origin = &input->origin;
	ssize_t got;

	if (origin->fd < 0) {
		size = LESSER(size, origin->memory.left);
		got = cur_copy(&origin->memory, out, size) ? (ssize_t)size : 0;
	} else {
		do
			got = pread(
			    origin->fd, out, size, (off_t)(origin->offset + input->stored_read));
		while (got < 0 && errno == EINTR);
	}
	if (got <= 0) {
		input->state = got == 0 ? BYTES_ENDED : BYTES_FAILED;
		input->error_number = errno;
		return 0;
	}
	input->stored_read += (size_t)got;
	return (size_t)got;
}

/* May return 0 while the stream is still open. Members follow each other, as `cat` joins them. */
static size_t
read_gzip(struct byte_stream *input, uint8_t *out, size_t size)
{
	struct gunzip *gunzip = input->gunzip;
	z_stream *stream = &gunzip->stream;
	int result;

	if (input->produced > GZIP_ALLOWANCE + input->stored_read * GZIP_RATIO_MAX) {
		input->state = BYTES_GZIP_LIMIT;
		return 0;
	}
	stream->next_out = out;
	stream->avail_out = (uInt)size;
	result = inflate(stream, Z_NO_FLUSH);
	if (result == Z_STREAM_END) {
		gunzip->between_members = true;
		inflateReset(stream);
	} else if (result == Z_OK) {
		gunzip->between_members = false;
	} else if (result == Z_BUF_ERROR) {
		stream->next_in = gunzip->input;
		stream->avail_in = (uInt)read_stored(input, gunzip->input, sizeof gunzip->input);
		if (input->state == BYTES_ENDED && !gunzip->between_members)
			input->state = BYTES_GZIP_CUT;
	} else {
		input->state = BYTES_GZIP_CORRUPT;
	}
	return size - stream->avail_out;
}

bool
byte_stream_is_gzip(struct cursor start)
{
	uint16_t magic = 0;

	return cur_u16(&start, &magic) && magic == 0x1f8b;
}

void
byte_stream_open(struct byte_stream *input, struct byte_stream_origin origin)
{
	uint8_t magic[2] = {0};
	size_t got;

	*input = (struct byte_stream){.origin = origin, .capacity = BUFFER_SIZE};
	input->buffer = mem_alloc(input->capacity);
	got = read_stored(input, magic, sizeof magic);
	input->origin = origin;
	input->stored_read = 0;
	if (!byte_stream_is_gzip(cur_make(magic, got)))
		return;
	input->gunzip = mem_zeroed(1, sizeof *input->gunzip);
	if (inflateInit2(&input->gunzip->stream, WINDOW_BITS_FOR_GZIP) != Z_OK) {
		input->state = BYTES_FAILED;
		input->error_number = ENOMEM;
	}
}

void
byte_stream_close(struct byte_stream *input)
{
	if (input->gunzip != NULL)
		inflateEnd(&input->gunzip->stream);
	if (input->origin.close_fd)
		close(input->origin.fd);
	free(input->gunzip);
	free(input->buffer);
}

bool
byte_stream_fill(struct byte_stream *input, size_t size)
{
	size_t held = input->ready.left;

	if (GREATER(size, held) > input->capacity) {
		uint8_t *old = input->buffer;

		input->capacity = GREATER(size, held);
		input->buffer = mem_alloc(input->capacity);
		if (held > 0)
			memcpy(input->buffer, input->ready.at, held);
		free(old);
	} else if (held > 0) {
		memmove(input->buffer, input->ready.at, held);
	}
	while (held < size && input->state == BYTES_OPEN) {
		uint8_t *out = input->buffer + held;
		size_t room = input->capacity - held;
		size_t got = input->gunzip != NULL ? read_gzip(input, out, room)
		                                   : read_stored(input, out, room);

		held += got;
		input->produced += got;
	}
	input->ready = cur_make(input->buffer, held);
	return held >= size;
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
