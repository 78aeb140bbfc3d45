#include "sensor/secret/unwrap/unescape.h"

#include "sensor/secret/unwrap/table.h"

/*
 * An escaped byte lengthens an encoded form if it `needs` something that the byte before it
 * `offers`. A line's end matters only behind digits, which it joins to those of the next line.
 */
enum { ANY_BYTE = 1 << 0, DIGITS = 1 << 1 };

static uint8_t needs[256], offers[256];
/* Most escapes are JSON's lead and one character, and stand for no other lead. */
static uint8_t short_meanings[256];

static __attribute__((constructor)) void
sort_bytes(void)
{
	for (unsigned c = 0; c <= UINT8_MAX; c++) {
		bool is_digit = (c | 0x20) - 'a' < 26 || (c >= '+' && c <= '9') || c == '_';

		needs[c] = is_digit ? ANY_BYTE : c < ' ' ? DIGITS : 0;
		offers[c] = needs[c] != 0 ? ANY_BYTE | DIGITS : ANY_BYTE;
		if (table_escape(json_escape.singles[c]) == NULL)
			short_meanings[c] = json_escape.singles[c];
	}
}

static inline void
note_escaped(struct unescaped *out, bool is_sought, bool joins_digits)
{
	if (is_sought)
		out->sought_size = out->size;
	if (joins_digits)
		out->digit_size = out->size;
}

static inline void
put(struct unescaped *out, uint8_t byte, unsigned origin)
{
	uint8_t before = out->size > 0 ? out->bytes[out->size - 1] : ' ';

	out->bytes[out->size++] = byte;
	if (origin == ORIGIN_AS_SENT)
		return;
	note_escaped(out, out->sought[byte], needs[byte] & offers[before]);
	out->origins[out->size - 1] = (uint8_t)origin;
}

static unsigned
origin_of(const struct escape *escape)
{
	return escape->encoding == ENCODING_PERCENT ? ORIGIN_PERCENT : ORIGIN_ESCAPE;
}

static void
let_go(struct unescaper *unescaper, size_t count, struct unescaped *out)
{
	for (size_t i = 0; i < count; i++)
		put(out, unescaper->held[i], unescaper->origins[i]);
	unescaper->size -= (uint8_t)count;
	memmove(unescaper->held, unescaper->held + count, unescaper->size);
	memmove(unescaper->origins, unescaper->origins + count, unescaper->size);
}

/* Replaces an escape that ends with the held bytes. Returns its size, or else as an escape's read.
 */
static int
replace_last(struct unescaper *unescaper)
{
	int status = ESCAPE_NONE;

	for (size_t at = 0; at < unescaper->size; at++) {
		const struct escape *escape = table_escape(unescaper->held[at]);
		uint8_t meaning[4];
		int size;

		if (escape == NULL || (unescaper->once && unescaper->origins[at] != 0))
			continue;
		size = escape->read(
		    cur_make(unescaper->held + at + 1, unescaper->size - at - 1), meaning);
		if (size > 0) {
			memcpy(unescaper->held + at, meaning, (size_t)size);
			memset(unescaper->origins + at,
			    (int)(origin_of(escape) | unescaper->origins[at]), (size_t)size);
			unescaper->size = (uint8_t)(at + (size_t)size);
			return size;
		}
		if (size == ESCAPE_UNFINISHED)
			status = size;
	}
	return status;
}

/* Text may pile up leads, as "%c%c%c" does. Only nesting piles up digits that were escaped too. */
static bool
is_nested(const struct unescaper *unescaper)
{
	size_t digits = 0;

	for (size_t i = 0; i < unescaper->size; i++)
		digits += unescaper->origins[i] != 0 && hex_digit(unescaper->held[i]) >= 0;
	return digits >= UNESCAPE_HELD_MAX / 4;
}

static void
hold(struct unescaper *unescaper, uint8_t byte, struct unescaped *out)
{
	int status;

	if (unescaper->size == UNESCAPE_HELD_MAX) {
		out->too_deep |= is_nested(unescaper);
		let_go(unescaper, UNESCAPE_HELD_MAX - ESCAPE_SIZE_MAX, out);
	}
	unescaper->origins[unescaper->size] = 0;
	unescaper->held[unescaper->size++] = byte;
	do
		status = replace_last(unescaper);
	while (status > 0 && !unescaper->once);
	if (status != ESCAPE_UNFINISHED)
		unescape_finish(unescaper, out);
}

/* A copy of one size costs less than one of the right size, and the surplus is overwritten. */
static inline void
copy_plain(uint8_t *to, const uint8_t *from, size_t size, size_t readable)
{
	enum { USUAL_MAX = 192 };

	if (size <= USUAL_MAX && readable >= USUAL_MAX)
		memcpy(to, from, USUAL_MAX);
	else
		memcpy(to, from, size);
}

/*
 * Takes plain text and short escapes, and returns where it stopped. `leads` ends in the size. An
 * escape counts as if it stood at that end, which can only cause a search too many.
 */
static __attribute__((noinline)) size_t
take_simple(struct cursor text, size_t at, const uint16_t **leads, struct unescaped *out)
{
	const uint16_t *lead = *leads;
	const bool *const sought = out->sought;
	uint8_t *to = out->bytes + out->size, *origin = out->origins + out->size;
	uint8_t before = out->size > 0 ? to[-1] : ' ', meaning;
	unsigned any_sought = 0, any_joins = 0;

	while (*lead < at)
		lead++;
	for (;; at += 2, lead++) {
		size_t size = *lead - at;

		copy_plain(to, text.at + at, size, text.left - at);
		to += size;
		origin += size;
		at += size;
		if (at + 1 >= text.left || text.at[at] != '\\' ||
		    (meaning = short_meanings[text.at[at + 1]]) == 0)
			break;
		before = size > 0 ? text.at[at - 1] : before;
		any_sought |= sought[meaning];
		any_joins |= needs[meaning] & offers[before];
		*to++ = before = meaning;
		*origin++ = ORIGIN_ESCAPE;
	}
	*leads = lead;
	out->size = (size_t)(to - out->bytes);
	note_escaped(out, any_sought, any_joins);
	return at;
}

void
unescape(struct unescaper *unescaper, struct cursor text, struct unescaped *out)
{
	uint16_t places[CLASS_PART_MAX + CLASS_LIST_SPARE];

	while (text.left > 0) {
		struct cursor part = cur_take_up_to(&text, CLASS_PART_MAX);
		const uint16_t *leads = places;

		places[class_searches->list(table_leads(), part, places)] = (uint16_t)part.left;
		for (size_t at = 0; at < part.left; at++)
			if (unescaper->size > 0 ||
			    (at = take_simple(part, at, &leads, out)) < part.left)
				hold(unescaper, part.at[at], out);
	}
}

void
unescape_finish(struct unescaper *unescaper, struct unescaped *out)
{
	let_go(unescaper, unescaper->size, out);
}
