#include "sensor/secret/unwrap/unescape.h"

#include "sensor/secret/unwrap/table.h"

/*
 * An escaped byte lengthens an encoded form if it `needs` something that the byte before it
 * `offers`. A line's end matters only behind digits, which it joins to those of the next line.
 */
enum { ANY_BYTE = 1 << 0, DIGITS = 1 << 1 };

static uint8_t needs[256], offers[256];

static __attribute__((constructor)) void
sort_bytes(void)
{
	for (unsigned c = 0; c <= UINT8_MAX; c++) {
		bool is_digit = (c | 0x20) - 'a' < 26 || (c >= '+' && c <= '9') || c == '_';

		needs[c] = is_digit ? ANY_BYTE : c < ' ' ? DIGITS : 0;
		offers[c] = needs[c] != 0 ? ANY_BYTE | DIGITS : ANY_BYTE;
	}
}

/* Which escape comes next cannot be foreseen, so this does without a branch. */
static inline void
raise_if(size_t *mark, bool condition, size_t size)
{
	*mark = GREATER(*mark, size * condition);
}

static inline void
put(struct unescaped *out, uint8_t byte, unsigned origin)
{
	uint8_t before = out->size > 0 ? out->bytes[out->size - 1] : ' ';

	out->bytes[out->size++] = byte;
	if (origin == ORIGIN_AS_SENT)
		return;
	raise_if(&out->sought_size, out->sought[byte], out->size);
	raise_if(&out->digit_size, needs[byte] & offers[before], out->size);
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

/* Most escapes are a lead and one character, and stand for no other lead. */
static inline bool
take_short_escape(struct cursor text, size_t at, struct unescaped *out)
{
	const struct escape *escape = table_escape(text.at[at]);
	uint8_t meaning;

	if (at + 1 == text.left || escape->singles == NULL ||
	    (meaning = escape->singles[text.at[at + 1]]) == 0 || table_escape(meaning) != NULL)
		return false;
	put(out, meaning, origin_of(escape));
	return true;
}

/* A copy of one size costs less than one of the right size, and the surplus is overwritten. */
static inline void
take_plain(struct cursor text, size_t at, size_t end, struct unescaped *out)
{
	enum { USUAL_MAX = 192 };

	if (end - at <= USUAL_MAX && at + USUAL_MAX <= text.left)
		memcpy(out->bytes + out->size, text.at + at, USUAL_MAX);
	else
		memcpy(out->bytes + out->size, text.at + at, end - at);
	out->size += end - at;
}

/* Takes plain text and short escapes, and returns where it stopped. `leads` ends in the size. */
static size_t
take_simple(struct cursor text, size_t at, const uint16_t **leads, struct unescaped *result)
{
	struct unescaped out = *result;
	const uint16_t *lead = *leads;

	while (*lead < at)
		lead++;
	for (; at <= *lead; at += 2, lead++) {
		take_plain(text, at, *lead, &out);
		if ((at = *lead) == text.left || !take_short_escape(text, at, &out))
			break;
	}
	*leads = lead;
	*result = out;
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
