#include "sensor/capture/file/byte_supply.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "sensor/base/memory.h"

enum { WINDOW_BITS_FOR_GZIP = 16 + MAX_WBITS };

struct gunzip {
	z_stream stream;
	bool between_members;
	uint8_t input[32 * KIB];
};

/* Returns the count, which is 0 at the end and after a failure. */
static size_t
read_stored(struct byte_supply *supply, uint8_t *out, size_t size)
{
	struct byte_origin *origin = &supply->origin;
	ssize_t got;

	if (origin->fd < 0) {
		size = LESSER(size, origin->memory.left);
		got = cur_copy(&origin->memory, out, size) ? (ssize_t)size : 0;
	} else {
		do
			got = pread(
			    origin->fd, out, size, (off_t)(origin->offset + supply->stored_read));
		while (got < 0 && errno == EINTR);
	}
	if (got <= 0) {
		supply->state = got == 0 ? BYTES_ENDED : BYTES_FAILED;
		supply->error_number = errno;
		return 0;
	}
	supply->stored_read += (size_t)got;
	return (size_t)got;
}

/* May return 0 while the stream is still open. Members follow each other, as `cat` joins them. */
static size_t
read_gzip(struct byte_supply *supply, uint8_t *out, size_t size)
{
	struct gunzip *gunzip = supply->gunzip;
	z_stream *stream = &gunzip->stream;
	int result;

	if (supply->produced > GZIP_ALLOWANCE + supply->stored_read * GZIP_RATIO_MAX) {
		supply->state = BYTES_GZIP_LIMIT;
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
		stream->avail_in = (uInt)read_stored(supply, gunzip->input, sizeof gunzip->input);
		if (supply->state == BYTES_ENDED && !gunzip->between_members)
			supply->state = BYTES_GZIP_CUT;
	} else {
		supply->state = BYTES_GZIP_CORRUPT;
	}
	return size - stream->avail_out;
}

bool
byte_supply_is_gzip(struct cursor start)
{
	uint16_t magic = 0;

	return cur_u16(&start, &magic) && magic == 0x1f8b;
}

void
byte_supply_open(struct byte_supply *supply, struct byte_origin origin)
{
	uint8_t magic[2] = {0};
	size_t got;

	*supply = (struct byte_supply){.origin = origin};
	got = read_stored(supply, magic, sizeof magic);
	supply->origin = origin;
	supply->stored_read = 0;
	if (!byte_supply_is_gzip(cur_make(magic, got)))
		return;
	supply->gunzip = mem_zeroed(1, sizeof *supply->gunzip);
	if (inflateInit2(&supply->gunzip->stream, WINDOW_BITS_FOR_GZIP) != Z_OK) {
		supply->state = BYTES_FAILED;
		supply->error_number = ENOMEM;
	}
}

void
byte_supply_close(struct byte_supply *supply)
{
	if (supply->gunzip != NULL)
		inflateEnd(&supply->gunzip->stream);
	if (supply->origin.close_fd)
		close(supply->origin.fd);
	free(supply->gunzip);
}

size_t
byte_supply_read(struct byte_supply *supply, uint8_t *out, size_t least, size_t most)
{
	size_t size = 0;

	while (size < least && supply->state == BYTES_OPEN) {
		size_t got = supply->gunzip != NULL ? read_gzip(supply, out + size, most - size)
		                                    : read_stored(supply, out + size, most - size);

		size += got;
		supply->produced += got;
	}
	return size;
}
