#include "sensor/capture/file/secrets_ahead.h"

#include <unistd.h>

#include "sensor/capture/file/format.h"
#include "sensor/capture/file/pcapng.h"

/* Statistics and name blocks may follow the last secrets. */
enum { TRAILING_BLOCKS_MAX = 64 };

struct ahead {
	const struct source_sink *sink;
	bool has_secrets;
};

static void
on_secrets(void *context, struct cursor text)
{
	struct ahead *ahead = context;

	ahead->has_secrets = true;
	ahead->sink->secrets(ahead->sink->context, text);
}

static void
ignore_drops(void *context, uint64_t count, const char *detail)
{
	(void)context, (void)count, (void)detail;
}

static void
ignore_gap(void *context, const char *kind, uint64_t count, const char *detail)
{
	(void)context, (void)kind, (void)count, (void)detail;
}

static bool
read_word(const struct capture *capture, uint64_t at, uint32_t *out)
{
	const struct byte_origin *origin = &capture->input.supply.origin;
	uint8_t bytes[4] = {0};
	struct cursor word = cur_make(bytes, sizeof bytes);

	return pread(origin->fd, bytes, sizeof bytes, (off_t)(origin->offset + at)) ==
	    sizeof bytes &&
	    cur_u32_in(&word, capture->little_endian, out);
}

/* A block ends in its length, so a plain file can be walked from behind. */
static bool
ends_in_secrets(const struct capture *capture, uint64_t end)
{
	uint32_t size, type = 0;

	for (int i = 0; capture->input.supply.gunzip == NULL && i < TRAILING_BLOCKS_MAX &&
	     type != PCAPNG_SECRETS;
	     i++) {
		if (end < PCAPNG_BLOCK_OVERHEAD || !read_word(capture, end - 4, &size) ||
		    size > end || !read_word(capture, end - size, &type))
			return false;
		end -= size;
	}
	return type == PCAPNG_SECRETS;
}

void
secrets_read_ahead(const struct capture_file *file, const struct source_sink *sink)
{
	struct ahead ahead = {sink, false};
	const struct source_sink listener = {
	    &ahead, .dropped = ignore_drops, .gap = ignore_gap, .secrets = on_secrets};
	struct capture_record record;
	struct error ignored;
	struct capture *capture = capture_file_open(file, &listener, &ignored);

	if (capture != NULL && capture->pcapng != NULL &&
	    capture_next(capture, &record, &ignored) > 0) {
		ahead.has_secrets |= ends_in_secrets(capture, file->size);
		for (size_t frames = 0; (ahead.has_secrets || frames < SECRETS_AHEAD_FRAMES) &&
		     capture_next(capture, &record, &ignored) > 0;
		     frames++)
			continue;
	}
	capture_close(capture);
}
