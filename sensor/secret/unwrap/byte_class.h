/* Looks for bytes of a class, 64 at a time. All that is sent passes through here. */
#ifndef SENSOR_SECRET_UNWRAP_BYTE_CLASS_H
#define SENSOR_SECRET_UNWRAP_BYTE_CLASS_H

#include "sensor/base/cursor.h"

enum { CLASS_RUN_MAX = 32, CLASS_LIST_SPARE = 4 };
/* A layer's piece fits in one part, with its tail. */
enum {
	CLASS_BLOCK = 64,
	CLASS_PART_BLOCKS = 136,
	CLASS_PART_MAX = CLASS_PART_BLOCKS * CLASS_BLOCK
};

/* A set of byte values, laid out for a processor's table look-up. A zeroed one is empty. */
struct byte_class {
	uint8_t rows[2][16]; /* by the highest bit and the low four; the other three pick the bit */
};

extern const struct byte_class class_ascii;

static inline void
class_add(struct byte_class *class, uint8_t byte)
{
	class->rows[byte >> 7][byte & 15] |= (uint8_t)(1U << (byte >> 4 & 7));
}

static inline bool
class_has(const struct byte_class *class, uint8_t byte)
{
	return class->rows[byte >> 7][byte & 15] >> (byte >> 4 & 7) & 1;
}

void class_add_each(struct byte_class *class, const char *characters);

/* One way to search. Each `find` starts at `at`, and returns the end if there is nothing. */
struct class_search {
	/* Where the first `least` such bytes in a row begin; `least` is from 1 to CLASS_RUN_MAX. */
	size_t (*find_run)(
	    const struct byte_class *class, struct cursor bytes, size_t at, unsigned least);
	/* The first byte that is not ASCII. */
	size_t (*ascii_end)(struct cursor bytes, size_t at);
	/* The first byte of `pair[0]` that has one of `pair[1]` behind it. */
	size_t (*find_pair)(const struct byte_class pair[2], struct cursor bytes, size_t at);
	/* The places of all in one part. `out` needs room for each byte and CLASS_LIST_SPARE. */
	size_t (*list)(const struct byte_class *class, struct cursor part, uint16_t *out);
	/* A bit for each place in one part at which `least` begin. Returns whether there is any. */
	bool (*map_runs)(const struct byte_class *class, struct cursor part, unsigned least,
	    uint64_t out[CLASS_PART_BLOCKS]);
};

/* The ways that this processor has, the fastest first, and then zeros. All give the same answers.
 */
extern struct class_search class_searches[4];

static inline size_t
class_find_run(const struct byte_class *class, struct cursor bytes, size_t at, unsigned least)
{
	return at + least <= bytes.left ? class_searches->find_run(class, bytes, at, least)
	                                : bytes.left;
}

static inline size_t
class_find(const struct byte_class *class, struct cursor bytes, size_t at)
{
	return class_find_run(class, bytes, at, 1);
}

static inline size_t
class_ascii_end(struct cursor bytes, size_t at)
{
	return class_searches->ascii_end(bytes, at);
}

#endif
