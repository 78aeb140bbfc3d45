/* The table of values, shared by canary.c and canary_forms.c. */
#ifndef SENSOR_SECRET_CANARY_SET_H
#define SENSOR_SECRET_CANARY_SET_H

#include "sensor/base/buffer.h"
#include "sensor/secret/canary.h"
#include "sensor/secret/unwrap/byte_class.h"

enum { WORD = 8, STRIDE = CANARY_SIZE_MIN - WORD + 1, FILTER_BITS = 18, RADIX_COUNT = 3 };

#define CASE_BITS UINT64_C(0x2020202020202020)

struct canary {
	char *label;
	size_t start, size; /* in `values` */
};

/* One position in `values`. Links count from 1. */
struct position {
	uint32_t next, canary;
};

struct canaries {
	struct canary *list;
	size_t count;
	struct buffer values;
	struct position *positions;
	uint32_t *buckets;
	unsigned bucket_bits;
	bool has_non_ascii, has_byte[256];
	struct byte_class of_values, of_radixes; /* the bytes that can be part of a hit */
	uint8_t digits[RADIX_COUNT][256];
	/* Sparser than the buckets, so that the processor can foresee a look-up's failure. */
	uint64_t filter[(1 << FILTER_BITS) / 64];
};

struct scan {
	const struct canaries *set;
	canary_found *found;
	void *context;
	const uint8_t *start;
	const uint8_t *origins; /* for each byte from `start` on, or NULL */
};

static inline const uint8_t *
origins_at(const struct scan *scan, const uint8_t *byte)
{
	return scan->origins != NULL ? scan->origins + (byte - scan->start) : NULL;
}

static inline uint64_t
word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
	return word;
}

/* The table holds only the user's values, so a sender cannot lengthen its chains. */
static inline uint64_t
hash_of(uint64_t word, unsigned bits)
{
	return (word | CASE_BITS) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline uint32_t *
bucket_of(const struct canaries *set, uint64_t word)
{
	return &set->buckets[hash_of(word, set->bucket_bits)];
}

static inline bool
may_be_indexed(const struct canaries *set, uint64_t word)
{
	uint64_t hash = hash_of(word, FILTER_BITS);

	return __builtin_expect((set->filter[hash / 64] >> hash % 64 & 1) != 0, 0);
}

static inline bool
is_indexed(const struct canaries *set, uint64_t word)
{
	if (!may_be_indexed(set, word))
		return false;
	for (uint32_t link = *bucket_of(set, word); link != 0; link = set->positions[link - 1].next)
		if (((word ^ word_at(set->values.data + link - 1)) & ~CASE_BITS) == 0)
			return true;
	return false;
}

/* Fills `digits` and `of_radixes`. */
void canaries_prepare_forms(struct canaries *set);
/* Reports the values in decoded bytes. With `escaped`, only matches with such a byte count. */
void canaries_match(
    const struct scan *scan, struct cursor bytes, enum encoding encoding, const bool *escaped);

#endif
