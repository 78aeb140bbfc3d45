/*
 * Any 12 bytes in a row hold an 8-byte word that starts at a multiple of 5, so only every fifth
 * position is looked up, in one table for all values, and only among the values' own bytes. Encoded
 * forms are ASCII: only runs of ASCII are decoded, at every alignment, and looked up the same way.
 * Ciphertext has next to no such runs.
 */
#include "sensor/secret/canary.h"

#include <stdlib.h>

#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"
#include "sensor/secret/unwrap/class_runs.h"
#include "sensor/secret/unwrap/unescape.h"

enum {
	WORD = 8,
	STRIDE = CANARY_SIZE_MIN - WORD + 1,
	LEAST_BUCKET_BITS = 12,
	BUCKETS_PER_WORD = 4,
	FILTER_BITS = 18
};
/* Long runs are decoded in windows, which overlap by more than the longest form of a hit. */
enum { WINDOW = 4096, OVERLAP = 128 };
enum { NOT_A_DIGIT = 0xff, BETWEEN_DIGITS = 0xfe };

#define CASE_BITS UINT64_C(0x2020202020202020)

struct canary {
	char *label;
	size_t start, size; /* in `values` */
};

/* One position in `values`. Links count from 1. */
struct position {
	uint32_t next, canary;
};

static const struct {
	enum encoding encoding;
	unsigned bits, alignment_step;
	const char *alphabets[2];
} radixes[] = {
    {ENCODING_HEX, 4, 4, {"0123456789abcdef", "0123456789ABCDEF"}},
    {ENCODING_BASE32, 5, 1,
        {"abcdefghijklmnopqrstuvwxyz234567", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"}},
    {ENCODING_BASE64, 6, 2,
        {"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
            "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"}},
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
	uint8_t digits[COUNT_OF(radixes)][256];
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

static const uint8_t *
origins_at(const struct scan *scan, const uint8_t *byte)
{
	return scan->origins != NULL ? scan->origins + (byte - scan->start) : NULL;
}

static inline bool
same_letter(uint8_t a, uint8_t b)
{
	return a == b || ((a ^ b) == 0x20 && (uint8_t)((a | 0x20) - 'a') < 26);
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

	memset(set->digits, NOT_A_DIGIT, sizeof set->digits);
	for (size_t r = 0; r < COUNT_OF(radixes); r++) {
		for (uint8_t digit = 0; radixes[r].alphabets[0][digit] != '\0'; digit++) {
			set->digits[r][(uint8_t)radixes[r].alphabets[0][digit]] = digit;
			set->digits[r][(uint8_t)radixes[r].alphabets[1][digit]] = digit;
		}
		/* Encoders wrap their lines, and labels stand behind a dot or their length. */
		memset(&set->digits[r][1], BETWEEN_DIGITS, ' ' - 1);
		set->digits[r]['.'] = BETWEEN_DIGITS;
		for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
			if (set->digits[r][byte] != NOT_A_DIGIT)
				class_add(&set->of_radixes, (uint8_t)byte);
	}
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

static void
match(const struct scan *scan, struct cursor bytes, enum encoding encoding, const bool *escaped)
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

/* The word that begins `shift` bits into the byte at `bytes`, in either byte order. */
static inline uint64_t
shifted_word(const uint8_t *bytes, unsigned shift)
{
	uint64_t low_bits = UINT64_C(0x0101010101010101) * ((1U << shift) - 1);

	return (word_at(bytes) << shift & ~low_bits) |
	    (word_at(bytes + 1) >> (8 - shift) & low_bits);
}

/* `packed` has a word to spare behind its `bits`. Most alignments end at their few look-ups. */
static void
match_alignments(const struct scan *scan, size_t radix, const uint8_t *packed, size_t bits)
{
	uint8_t bytes[WINDOW];

	for (unsigned shift = 0; shift < 8; shift += radixes[radix].alignment_step) {
		size_t size = (bits - shift) / 8, at = 0;

		while (
		    at + WORD <= size && !is_indexed(scan->set, shifted_word(packed + at, shift)))
			at += STRIDE;
		if (at + WORD > size)
			continue;
		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)((packed[i] << 8 | packed[i + 1]) >> (8 - shift));
		match(scan, cur_make(bytes, size), radixes[radix].encoding, NULL);
	}
}

/* Names in source code look like digits, and are many. This turns them down with one branch. */
static inline bool
may_hold_any(const struct canaries *set, size_t radix, const uint8_t *packed, size_t size)
{
	bool may = false;

	for (size_t at = 0; at + WORD <= size && !may; at += STRIDE)
		for (unsigned shift = 0; shift < 8; shift += radixes[radix].alignment_step)
			may |= may_be_indexed(set, shifted_word(packed + at, shift));
	return may;
}

/* Eight digits make `width` bytes. It writes a whole word. */
static inline void
pack_eight(const uint8_t *values, unsigned width, uint8_t *out)
{
	uint64_t bits = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < WORD; i++)
		bits |= (uint64_t)values[i] << (64 - (i + 1) * width);
#pragma GCC unroll 8
	for (size_t i = 0; i < WORD; i++)
		out[i] = (uint8_t)(bits >> (56 - 8 * i));
}

/* Decodes the run of digits at the start of `text`, and returns how many characters it has. */
static inline __attribute__((always_inline)) size_t
match_run(const struct scan *scan, size_t radix, struct cursor text)
{
	const uint8_t *digits = scan->set->digits[radix];
	const unsigned width = radixes[radix].bits;
	uint8_t values[WINDOW + WORD], packed[WINDOW + WORD];
	size_t count = 0, length = 0, size = 0;

	for (; length < text.left && (values[count] = digits[text.at[length]]) != NOT_A_DIGIT;
	     length++)
		count += values[count] != BETWEEN_DIGITS;
	if (count * width < (size_t)CANARY_SIZE_MIN * 8)
		return length;
	memset(values + count, 0, WORD);
	for (size_t at = 0; at < count; at += WORD, size += width)
		pack_eight(values + at, width, packed + size);
	memset(packed + size, 0, WORD);
	if (may_hold_any(scan->set, radix, packed, count * width / 8))
		match_alignments(scan, radix, packed, count * width);
	return length;
}

/* A run long enough for a hit must reach its `least`th character, so that is looked at first. */
static void
match_each_radix(const struct scan *scan, struct cursor text)
{
#pragma GCC unroll 3
	for (size_t r = 0; r < COUNT_OF(radixes); r++) {
		const uint8_t *digits = scan->set->digits[r];
		size_t least = (size_t)CANARY_SIZE_MIN * 8 / radixes[r].bits;

		for (size_t start = 0; start + least <= text.left;) {
			size_t from = start + least;

			while (from > start && digits[text.at[from - 1]] != NOT_A_DIGIT)
				from--;
			start = from > start ? from
			                     : start +
			        match_run(scan, r, cur_make(text.at + start, text.left - start));
		}
	}
}

/* Whether a run differs from how it was sent. What stands between digits is nothing at its ends. */
static bool
was_joined(const struct canaries *set, struct cursor run, const uint8_t *origins)
{
	const uint8_t *digits = set->digits[0];
	size_t start = 0, end = run.left;

	while (start < end && digits[run.at[start]] == BETWEEN_DIGITS)
		start++;
	while (start < end && digits[run.at[end - 1]] == BETWEEN_DIGITS)
		end--;
	return memchr(origins + start, ORIGIN_ESCAPE, end - start) != NULL ||
	    memchr(origins + start, ORIGIN_PERCENT, end - start) != NULL;
}

static void
match_radixes(const struct scan *scan, struct cursor text, const uint8_t *origins)
{
	enum { SHORTEST_FORM = CANARY_SIZE_MIN * 8 / 6 };
	struct class_runs runs;
	size_t start, end = 0;

	class_runs_begin(&runs, &scan->set->of_radixes, text, SHORTEST_FORM);
	while ((start = class_runs_find(&runs, end)) < text.left) {
		end = class_runs_end(&runs, start);
		if (origins != NULL &&
		    !was_joined(scan->set, cur_make(text.at + start, end - start), origins + start))
			continue;
		for (; end - start > WINDOW; start += WINDOW - OVERLAP)
			match_each_radix(scan, cur_make(text.at + start, WINDOW));
		match_each_radix(scan, cur_make(text.at + start, end - start));
	}
}

static bool
is_escape(const struct canaries *set, struct cursor text, size_t at)
{
	const uint8_t *hex = set->digits[0];

	return at + 2 < text.left && text.at[at] == '%' && hex[text.at[at + 1]] < 16 &&
	    hex[text.at[at + 2]] < 16;
}

static bool
has_escape(const struct canaries *set, struct cursor text)
{
	for (const uint8_t *at = text.at;
	     (at = memchr(at, '%', text.left - (size_t)(at - text.at))) != NULL; at++)
		if (is_escape(set, text, (size_t)(at - text.at)))
			return true;
	return false;
}

static void
match_percent(const struct scan *scan, struct cursor text, bool plus_is_space)
{
	const uint8_t *hex = scan->set->digits[0];
	uint8_t bytes[WINDOW];
	bool escaped[WINDOW] = {0};
	size_t size = 0;

	for (size_t i = 0; i < text.left; i++, size++) {
		bool is_percent = is_escape(scan->set, text, i);
		bool is_space = plus_is_space && text.at[i] == '+';

		escaped[size] = is_percent || is_space;
		bytes[size] = is_space ? ' ' : text.at[i];
		if (is_percent) {
			bytes[size] = (uint8_t)(hex[text.at[i + 1]] << 4 | hex[text.at[i + 2]]);
			i += 2;
		}
	}
	match(scan, cur_make(bytes, size), ENCODING_PERCENT, escaped);
	/* Base64 in a URL has its '+' and '/' escaped. */
	if (!plus_is_space && size < text.left)
		match_radixes(scan, cur_make(bytes, size), NULL);
}

static void
match_text(const struct scan *scan, struct cursor text)
{
	if (!scan->set->has_non_ascii)
		match(scan, text, ENCODING_PLAIN, NULL);
	match_radixes(scan, text, origins_at(scan, text.at));
	do {
		struct cursor window = cur_make(text.at, LESSER(text.left, WINDOW));

		if (has_escape(scan->set, window))
			match_percent(scan, window, false);
		if (scan->set->has_byte[' '] && memchr(window.at, '+', window.left) != NULL)
			match_percent(scan, window, true);
	} while (text.left > WINDOW && cur_skip(&text, WINDOW - OVERLAP));
}

void
canaries_scan_unescaped(const struct canaries *set, struct cursor bytes, const uint8_t *origins,
    canary_found *found, void *context)
{
	const struct scan scan = {set, found, context, bytes.at, origins};
	size_t start, end = 0;

	if (set->count == 0)
		return;
	if (set->has_non_ascii)
		match(&scan, bytes, ENCODING_PLAIN, NULL);
	while ((start = class_find_run(&class_ascii, bytes, end, CANARY_SIZE_MIN)) < bytes.left) {
		end = class_ascii_end(bytes, start);
		match_text(&scan, cur_make(bytes.at + start, end - start));
	}
}

void
canaries_scan_encoded(const struct canaries *set, struct cursor bytes, const uint8_t *origins,
    canary_found *found, void *context)
{
	if (set->count > 0)
		match_radixes(&(struct scan){set, found, context, bytes.at, NULL}, bytes, origins);
}

void
canaries_scan(const struct canaries *set, struct cursor bytes, canary_found *found, void *context)
{
	canaries_scan_unescaped(set, bytes, NULL, found, context);
}
