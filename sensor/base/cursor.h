/*
 * The one way to read untrusted bytes. A length field yields a smaller cursor, so inner fields
 * cannot escape their parent. A reader that fails consumes nothing. Integers are big-endian
 * unless the name says otherwise.
 */
#ifndef SENSOR_BASE_CURSOR_H
#define SENSOR_BASE_CURSOR_H

#include <string.h>

#include "sensor/base/common.h"

struct cursor {
	const uint8_t *at;
	size_t left;
};

static inline struct cursor
cur_make(const void *bytes, size_t size)
{
	return (struct cursor){bytes, size};
}

static inline MUST_CHECK bool
cur_take(struct cursor *cur, size_t size, struct cursor *part)
{
	if (size > cur->left)
		return false;
	*part = cur_make(cur->at, size);
	if (size > 0)
		cur->at += size;
	cur->left -= size;
	return true;
}

/* Consumes and returns `size` bytes, or all that there are. */
static inline struct cursor
cur_take_up_to(struct cursor *cur, size_t size)
{
	struct cursor part;

	return cur_take(cur, LESSER(size, cur->left), &part) ? part : cur_make(NULL, 0);
}

static inline MUST_CHECK bool
cur_skip(struct cursor *cur, size_t size)
{
	struct cursor part;

	return cur_take(cur, size, &part);
}

static inline MUST_CHECK bool
cur_copy(struct cursor *cur, void *out, size_t size)
{
	struct cursor part;

	if (!cur_take(cur, size, &part))
		return false;
	if (size > 0)
		memcpy(out, part.at, size);
	return true;
}

static inline MUST_CHECK bool
cur_u8(struct cursor *cur, uint8_t *out)
{
	return cur_copy(cur, out, 1);
}

static inline MUST_CHECK bool
cur_u16_in(struct cursor *cur, bool little_endian, uint16_t *out)
{
	uint8_t b[2];

	if (!cur_copy(cur, b, sizeof b))
		return false;
	*out = (uint16_t)(little_endian ? b[1] << 8 | b[0] : b[0] << 8 | b[1]);
	return true;
}

static inline MUST_CHECK bool
cur_u32_in(struct cursor *cur, bool little_endian, uint32_t *out)
{
	uint8_t b[4];
	uint32_t big;

	if (!cur_copy(cur, b, sizeof b))
		return false;
	big = (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3];
	*out = little_endian ? __builtin_bswap32(big) : big;
	return true;
}

static inline MUST_CHECK bool
cur_u16(struct cursor *cur, uint16_t *out)
{
	return cur_u16_in(cur, false, out);
}

static inline MUST_CHECK bool
cur_u32(struct cursor *cur, uint32_t *out)
{
	return cur_u32_in(cur, false, out);
}

/* An integer of `width` bytes, at most 8. */
static inline MUST_CHECK bool
cur_uint(struct cursor *cur, size_t width, uint64_t *out)
{
	struct cursor part;

	if (!cur_take(cur, width, &part))
		return false;
	*out = 0;
	for (size_t i = 0; i < width; i++)
		*out = *out << 8 | part.at[i];
	return true;
}

/* The bytes behind a length of `width` bytes. */
static inline MUST_CHECK bool
cur_vector(struct cursor *cur, size_t width, struct cursor *body)
{
	struct cursor rest = *cur;
	uint64_t size;

	if (!cur_uint(&rest, width, &size) || !cur_take(&rest, (size_t)size, body))
		return false;
	*cur = rest;
	return true;
}

/* The bytes before the first `mark`. The mark is consumed too. */
static inline MUST_CHECK bool
cur_until(struct cursor *cur, uint8_t mark, struct cursor *part)
{
	const uint8_t *found = cur->left > 0 ? memchr(cur->at, mark, cur->left) : NULL;

	return found != NULL && cur_take(cur, (size_t)(found - cur->at), part) && cur_skip(cur, 1);
}

static inline bool
cur_all_zero(struct cursor cur)
{
	for (size_t i = 0; i < cur.left; i++)
		if (cur.at[i] != 0)
			return false;
	return true;
}

static inline bool
cur_equal(struct cursor a, struct cursor b)
{
	return a.left == b.left && (a.left == 0 || memcmp(a.at, b.at, a.left) == 0);
}

#endif
