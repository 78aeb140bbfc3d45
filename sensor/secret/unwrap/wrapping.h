/* What a wrapping provides. Each is one file, and one line in table.c. All input is hostile. */
#ifndef SENSOR_SECRET_UNWRAP_WRAPPING_H
#define SENSOR_SECRET_UNWRAP_WRAPPING_H

#include "sensor/facts/facts.h"
#include "sensor/secret/unwrap/class_runs.h"

/* What a decoder may keep of its output. `zstd -19` asks for 8 MiB, and Brotli for 16 at most. */
#define WRAPPING_WINDOW_MAX (32 * MIB)
/* Wrapped text is known by this many characters in a row. */
enum { WRAPPING_RUN_MIN = 20 };

struct unwrapped {
	size_t size;
	size_t deposit; /* work that is about to be done unseen; given back if the data ends well */
	uint8_t bytes[16 * KIB];
};

enum unwrap_step {
	UNWRAP_NEEDS_INPUT,
	UNWRAP_NEEDS_ROOM,
	UNWRAP_ENDED,
	UNWRAP_NOT_WRAPPED, /* damaged, or never was: its last bytes may begin something else */
	UNWRAP_TOO_LARGE,
	UNWRAP_SHUT, /* it is wrapped data, but encrypted or packed in a way that is not read */
};

struct wrapping {
	size_t state_size; /* it starts zeroed */
	/* Consumes `in`, and fills `out`, which is empty. What it wrote counts whatever the step.
	 */
	enum unwrap_step (*read)(void *state, struct cursor *in, struct unwrapped *out);

	/* For compression: the memory that the state holds beyond itself, and how to free it. */
	size_t (*footprint)(const void *state);
	void (*release)(void *state);
	/* Where only whole blocks come out: whether it may have taken in part of one. */
	bool (*is_mid_block)(const void *state);

	/* For text: its characters, where it may begin in their runs from `at` on, and its name. */
	const struct byte_class *characters;
	size_t (*find)(struct class_runs *runs, size_t at);
	enum encoding encoding;
};

enum { ESCAPE_SIZE_MAX = 12, ESCAPE_NONE = 0, ESCAPE_UNFINISHED = -1 };

/* A wrapping of single characters. */
struct escape {
	/* `text` follows the lead. Returns how many bytes the whole of it stands for, or the above.
	 */
	int (*read)(struct cursor text, uint8_t out[4]);
	enum encoding encoding;
	const uint8_t
	    *singles; /* what each character alone stands for behind the lead, or 0; or NULL */
};

/* The value of a hex digit, or -1. */
static inline int
hex_digit(uint8_t c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 'a' - 'A';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

#endif
