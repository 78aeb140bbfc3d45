/*
 * Undoes the escapes in a stream of text, in one pass however often and in whatever order they were
 * applied: what an escape stands for may begin or finish another.
 */
#ifndef SENSOR_SECRET_UNWRAP_UNESCAPE_H
#define SENSOR_SECRET_UNWRAP_UNESCAPE_H

#include "sensor/secret/unwrap/wrapping.h"

enum { UNESCAPE_HELD_MAX = 2 * ESCAPE_SIZE_MAX };

/* How a byte was sent. Those of escapes within escapes are joined with `|`. */
enum { ORIGIN_AS_SENT = 0, ORIGIN_ESCAPE = 1, ORIGIN_PERCENT = 2 | ORIGIN_ESCAPE };

struct unescaped {
	const bool *sought; /* by value: the bytes that can be part of what is searched for */
	uint8_t *bytes;
	uint8_t *origins; /* for each byte; the caller clears them */
	size_t size;
	/* At least up to the last escaped byte that is sought, and that lengthens an encoded form.
	 */
	size_t sought_size, digit_size;
	bool too_deep; /* escapes within escapes were let go unfinished */
};

/* A zeroed one holds nothing. */
struct unescaper {
	bool once; /* what an escape stands for is left as it is */
	uint8_t size, held[UNESCAPE_HELD_MAX], origins[UNESCAPE_HELD_MAX];
};

/* Both append to `out`, which needs room for the text and UNESCAPE_HELD_MAX more. */
void unescape(struct unescaper *unescaper, struct cursor text, struct unescaped *out);
void unescape_finish(struct unescaper *unescaper, struct unescaped *out);

#endif
