/*
 * Decodes the forms in which a value may be sent. They are ASCII, so only runs of ASCII are
 * decoded, at every alignment. Ciphertext has next to no such runs.
 */
#include "sensor/secret/canary_set.h"
#include "sensor/secret/unwrap/class_runs.h"
#include "sensor/secret/unwrap/unescape.h"

/* Long runs are decoded in windows, which overlap by more than the longest form of a hit. */
enum { WINDOW = 4096, OVERLAP = 128 };
enum { NOT_A_DIGIT = 0xff, BETWEEN_DIGITS = 0xfe };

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

_Static_assert(COUNT_OF(radixes) == RADIX_COUNT, "each has its digits");

void
canaries_prepare_forms(struct canaries *set)
{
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
		canaries_match(scan, cur_make(bytes, size), radixes[radix].encoding, NULL);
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
	canaries_match(scan, cur_make(bytes, size), ENCODING_PERCENT, escaped);
	/* Base64 in a URL has its '+' and '/' escaped. */
	if (!plus_is_space && size < text.left)
		match_radixes(scan, cur_make(bytes, size), NULL);
}

static void
match_text(const struct scan *scan, struct cursor text)
{
	if (!scan->set->has_non_ascii)
		canaries_match(scan, text, ENCODING_PLAIN, NULL);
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
		canaries_match(&scan, bytes, ENCODING_PLAIN, NULL);
	while ((start = class_find_run(&class_ascii, bytes, end, CANARY_SIZE_MIN)) < bytes.left) {
		end = class_ascii_end(bytes, start);
		match_text(&scan, cur_make(bytes.at + start, end - start));
	}
}

void
canaries_scan_ascii(
    const struct canaries *set, struct cursor bytes, canary_found *found, void *context)
{
	if (set->count > 0)
		match_text(&(struct scan){set, found, context, bytes.at, NULL}, bytes);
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
