/*
 * Any 12 bytes in a row hold an 8-byte word that starts at a multiple of 5, so only every fifth
 * position is looked up, in one table for all values, and only among the values' own bytes.
 */
#include <stdlib.h>

#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"
#include "sensor/secret/canary_set.h"
#include "sensor/secret/unwrap/class_runs.h"
#include "sensor/secret/unwrap/unescape.h"

enum { LEAST_BUCKET_BITS = 12, BUCKETS_PER_WORD = 4 };

static inline bool
same_letter(uint8_t a, uint8_t b)
{
	return a == b || ((a ^ b) == 0x20 && (uint8_t)((a | 0x20) - 'a') < 26);
}

static void
index_canary(struct canaries *set, size_t index)
{
	const struct canary *canary = &set->list[index];

	for (size_t at = canary->start; at + WORD <= canary->start + canary->size; at++) {
		uint64_t word = word_at(set->values.data + at), hash = hash_of(word, FILTER_BITS);
		uint32_t *bucket = bucket_of(set, word);

		set->filter[hash / 64] |= UINT64_C(1) << hash % 64;
		set->positions[at] = (struct position){*bucket, (uint32_t)index};
		*bucket = (uint32_t)at + 1;
	}
}

static void
index_last(struct canaries *set)
{
	size_t first = set->count - 1, needed = set->values.size * BUCKETS_PER_WORD;

	if (needed > (size_t)1 << set->bucket_bits) {
		while (
		    set->bucket_bits < LEAST_BUCKET_BITS || needed > (size_t)1 << set->bucket_bits)
			set->bucket_bits++;
		free(set->buckets);
		set->buckets = mem_zeroed((size_t)1 << set->bucket_bits, sizeof *set->buckets);
		set->positions = mem_resize(set->positions,
		    ((size_t)1 << set->bucket_bits) / BUCKETS_PER_WORD, sizeof *set->positions);
		first = 0;
	}
	for (size_t i = first; i < set->count; i++)
		index_canary(set, i);
}

struct canaries *
canaries_new(void)
{
	struct canaries *set = mem_zeroed(1, sizeof *set);

	canaries_prepare_forms(set);
	return set;
}

int
canaries_add(struct canaries *set, const char *label, struct cursor value, struct error *err)
{
	if (value.left < CANARY_SIZE_MIN || value.left > CANARY_SIZE_MAX)
		return error_set(err,
		    "a canary must have from %d to %d bytes, and this one has %zu", CANARY_SIZE_MIN,
		    CANARY_SIZE_MAX, value.left);
	if (set->count == CANARIES_MAX || set->values.size + value.left > CANARY_BYTES_MAX)
		return error_set(err, "too many canaries: the limits are %d, and %zu bytes in all",
		    CANARIES_MAX, CANARY_BYTES_MAX);
	set->list = mem_grow(set->list, set->count, sizeof *set->list);
	set->list[set->count++] = (struct canary){mem_string(label), set->values.size, value.left};
	buffer_add(&set->values, value.at, value.left);
	for (size_t i = 0; i < value.left; i++) {
		uint8_t byte = value.at[i];

		set->has_non_ascii |= byte >= 0x80;
		set->has_byte[byte] = true;
		set->has_byte['+'] |= byte == ' ';
		set->has_byte[byte ^ 0x20] |= same_letter(byte, byte ^ 0x20);
		class_add(&set->of_values, byte);
		if (same_letter(byte, byte ^ 0x20))
			class_add(&set->of_values, byte ^ 0x20);
	}
	index_last(set);
	return 0;
}

size_t
canaries_count(const struct canaries *set)
{
	return set->count;
}

const char *
canaries_label(const struct canaries *set, size_t index)
{
	return set->list[index].label;
}

struct cursor
canaries_value(const struct canaries *set, size_t index)
{
	return cur_make(set->values.data + set->list[index].start, set->list[index].size);
}

const bool *
canaries_bytes(const struct canaries *set)
{
	return set->has_byte;
}

bool
canaries_have_non_ascii(const struct canaries *set)
{
	return set->has_non_ascii;
}

void
canaries_free(struct canaries *set)
{
	if (set == NULL)
		return;
	for (size_t i = 0; i < set->count; i++)
		free(set->list[i].label);
	free(set->list);
	free(set->positions);
	free(set->buckets);
	buffer_free(&set->values);
	free(set);
}

bool
canaries_share(const struct canaries *set, const struct canary_match *match, size_t index)
{
	const uint8_t *part = canaries_value(set, match->index).at + match->offset;
	struct cursor value = canaries_value(set, index);

	for (size_t at = 0; at + match->size <= value.left; at++) {
		size_t same = 0;

		while (same < match->size && same_letter(value.at[at + same], part[same]))
			same++;
		if (same == match->size)
			return true;
	}
	return false;
}

/* With `escaped`, a match counts only if one of its bytes was. */
struct lookup {
	struct cursor bytes;
	size_t at;
	enum encoding encoding;
	const bool *escaped;
};

/* How far a value matches around a look-up. `before` stops at STRIDE: that look-up has found it. */
struct reach {
	size_t index, offset, before, after;
	bool tied;
};

/* Grows a match with `values` at `position` both ways, and returns whether it is long enough. */
static bool
measure(const struct canaries *set, const struct lookup *lookup, size_t position, struct reach *out)
{
	const uint8_t *sent = lookup->bytes.at + lookup->at, *value = set->values.data + position;
	size_t index, offset, before = 0, after = 0;

	if (((word_at(sent) ^ word_at(value)) & ~CASE_BITS) != 0)
		return false;
	index = set->positions[position].canary;
	offset = position - set->list[index].start;
	while (before < STRIDE && before < LESSER(lookup->at, offset) &&
	    same_letter(*(sent - before - 1), *(value - before - 1)))
		before++;
	while (after < LESSER(lookup->bytes.left - lookup->at, set->list[index].size - offset) &&
	    same_letter(sent[after], value[after]))
		after++;
	*out = (struct reach){index, offset, before, after, false};
	return before + after >= CANARY_SIZE_MIN;
}

/* By their bytes, so that the order of the file makes no difference. */
static bool
sorts_before(const struct canaries *set, size_t index, size_t other)
{
	struct cursor a = canaries_value(set, index), b = canaries_value(set, other);
	int order = memcmp(a.at, b.at, LESSER(a.left, b.left));

	return order != 0 ? order < 0 : a.left < b.left;
}

/* For each `before`, the value that goes furthest. Returns whether several values match at all. */
static bool
rank(const struct canaries *set, const struct lookup *lookup, uint32_t link,
    struct reach best[STRIDE + 1])
{
	size_t latest = SIZE_MAX;
	bool shared = false;

	for (struct reach reach; link != 0; link = set->positions[link - 1].next) {
		struct reach *holder;

		if (!measure(set, lookup, link - 1, &reach))
			continue;
		shared |= latest != SIZE_MAX && latest != reach.index;
		latest = reach.index;
		holder = &best[reach.before];
		if (reach.after == holder->after && reach.index != holder->index)
			reach.tied = holder->tied = true;
		if (reach.after > holder->after ||
		    (reach.tied && sorts_before(set, reach.index, holder->index)))
			*holder = reach;
	}
	return shared;
}

/* Whether another value's match holds this one. A whole value yields only to a longer match. */
static bool
is_outdone(const struct reach best[STRIDE + 1], const struct reach *reach, bool is_whole)
{
	for (size_t before = reach->before; before <= STRIDE; before++)
		if (best[before].index != reach->index && best[before].after >= reach->after &&
		    (!is_whole || before + best[before].after > reach->before + reach->after))
			return true;
	return false;
}

static void
report(const struct scan *scan, const struct lookup *lookup, uint32_t link)
{
	const struct canaries *set = scan->set;
	struct reach reach, best[STRIDE + 1] = {0};
	bool shared = rank(set, lookup, link, best);

	for (; link != 0; link = set->positions[link - 1].next) {
		struct canary_match found;
		size_t start;
		bool is_whole;

		if (!measure(set, lookup, link - 1, &reach) || reach.before == STRIDE)
			continue;
		start = lookup->at - reach.before;
		found = (struct canary_match){reach.index, reach.offset - reach.before,
		    reach.before + reach.after, lookup->encoding, shared, false,
		    lookup->at + reach.after == lookup->bytes.left};
		is_whole = found.size == set->list[reach.index].size;
		found.tied = best[reach.before].tied && !is_whole;
		if (is_outdone(best, &reach, is_whole) ||
		    (lookup->escaped != NULL &&
		        memchr(lookup->escaped + start, 1, found.size) == NULL))
			continue;
		if (found.encoding == ENCODING_PLAIN && scan->origins != NULL &&
		    memchr(origins_at(scan, lookup->bytes.at + start), ORIGIN_PERCENT,
		        found.size) != NULL)
			found.encoding = ENCODING_PERCENT;
		scan->found(scan->context, &found);
	}
}

/* The first place from `at` on, in strides, whose word passes the filter; or one past the last. */
static inline size_t
next_candidate(const struct canaries *set, struct cursor bytes, size_t at)
{
	enum { BATCH = 8 };

	for (; at + (size_t)(BATCH - 1) * STRIDE + WORD <= bytes.left; at += (size_t)BATCH * STRIDE)
#pragma GCC unroll 8
		for (size_t i = 0; i < BATCH; i++)
			if (may_be_indexed(set, word_at(bytes.at + at + i * STRIDE)))
				return at + i * STRIDE;
	while (at + WORD <= bytes.left && !may_be_indexed(set, word_at(bytes.at + at)))
		at += STRIDE;
	return at;
}

void
canaries_match(
    const struct scan *scan, struct cursor bytes, enum encoding encoding, const bool *escaped)
{
	const struct canaries *set = scan->set;
	struct class_runs runs;
	size_t at, end = 0;

	class_runs_begin(&runs, &set->of_values, bytes, CANARY_SIZE_MIN);
	while ((at = class_runs_find(&runs, end)) < bytes.left) {
		end = class_runs_end(&runs, at);
		for (at += (STRIDE - at % STRIDE) % STRIDE;
		     (at = next_candidate(set, cur_make(bytes.at, end), at)) + WORD <= end;
		     at += STRIDE) {
			uint64_t word = word_at(bytes.at + at);

			if (is_indexed(set, word))
				report(scan, &(struct lookup){bytes, at, encoding, escaped},
				    *bucket_of(set, word));
		}
	}
}
