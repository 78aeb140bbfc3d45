/*
 * Hex as tools print it: in one run, in groups with separators or 0x or \x, and as the dumps of
 * xxd, od, hexdump and tcpdump, whose lines have an offset before the bytes and may have text
 * behind.
 */
#include "sensor/secret/unwrap/table.h"

enum { OFFSET_DIGITS_MIN = 6, OFFSET_DIGITS_MAX = 8, WORD_DIGITS = 4 };
/* Room for a line's text column and the next line's offset. */
enum { IDLE_MAX = 96 };

enum column { COLUMN_OFFSET, COLUMN_BYTES, COLUMN_TEXT };

struct hex {
	uint32_t group;  /* the digits that are in no byte yet */
	unsigned digits; /* how many */
	unsigned idle;   /* characters since the last byte */
	enum column column;
	uint8_t previous;
	bool is_long;   /* the group is too long for an offset */
	bool has_0x;    /* before the group */
	bool is_dump;   /* an offset was seen */
	bool has_colon; /* behind it, as xxd writes it */
};

static void
add_bytes(struct hex *hex, struct unwrapped *out)
{
	if (hex->is_dump && hex->column != COLUMN_BYTES)
		return;
	for (; hex->digits >= 2; hex->digits -= 2, hex->idle = 0)
		out->bytes[out->size++] = (uint8_t)(hex->group >> 4 * (hex->digits - 2));
}

static bool
is_offset(const struct hex *hex, uint8_t next)
{
	if (hex->is_long || hex->column != COLUMN_OFFSET || hex->digits < WORD_DIGITS)
		return false;
	if (hex->digits < OFFSET_DIGITS_MIN)
		return hex->has_0x && next == ':';
	return (next == ':' || next == ' ') &&
	    (hex->is_dump || hex->group >> 4 * (hex->digits - 1) == 0);
}

static void
end_group(struct hex *hex, uint8_t next, struct unwrapped *out)
{
	if (is_offset(hex, next)) {
		hex->is_dump = true;
		hex->has_colon = next == ':';
		hex->column = COLUMN_BYTES;
	} else if (hex->digits % 2 == 0) {
		/* `od -x` and `hexdump` print words, whose low byte came first. */
		if (hex->is_dump && !hex->has_colon && hex->digits == WORD_DIGITS)
			hex->group = __builtin_bswap16((uint16_t)hex->group);
		add_bytes(hex, out);
	}
	hex->group = hex->digits = 0;
	hex->is_long = false;
	hex->has_0x = next == 'x';
}

static void
add_digit(struct hex *hex, int value, struct unwrapped *out)
{
	if (hex->digits == OFFSET_DIGITS_MAX) {
		add_bytes(hex, out);
		hex->group = hex->digits = 0;
		hex->is_long = true;
	}
	hex->group = hex->group << 4 | (uint32_t)value;
	hex->digits++;
}

/* Returns false if the hex ends here. */
static bool
add_other(struct hex *hex, uint8_t c, struct unwrapped *out)
{
	bool behind_bytes = hex->column == COLUMN_BYTES && hex->idle == 2;

	end_group(hex, c, out);
	switch (c) {
	case '\n':
		hex->column = COLUMN_OFFSET;
		return true;
	case ' ':
		if (hex->has_colon && hex->previous == ' ' && behind_bytes)
			hex->column = COLUMN_TEXT;
		return true;
	case '\t':
	case '\r':
	case ':':
	case '-':
	case ',':
	case 'x':
	case '\\':
		return true;
	default:
		if (hex->column == COLUMN_BYTES)
			hex->column = COLUMN_TEXT;
		return hex->is_dump;
	}
}

static enum unwrap_step
read_hex(void *state, struct cursor *in, struct unwrapped *out)
{
	struct hex *hex = state;

	for (uint8_t c; out->size + sizeof hex->group <= sizeof out->bytes; hex->previous = c) {
		int value;

		if (!cur_u8(in, &c))
			return UNWRAP_NEEDS_INPUT;
		if ((value = hex_digit(c)) >= 0)
			add_digit(hex, value, out);
		else if (!add_other(hex, c, out))
			return UNWRAP_ENDED;
		/* Other hex may have begun in what seemed the rest of a dump. */
		if (++hex->idle > IDLE_MAX && hex->is_dump)
			return UNWRAP_NOT_WRAPPED;
	}
	return UNWRAP_NEEDS_ROOM;
}

/* Hex digits, and what add_other lets stand between them. */
static struct byte_class characters;

static __attribute__((constructor)) void
gather_characters(void)
{
	class_add_each(&characters, "0123456789abcdefABCDEF:,-\t\n\v\f\r x\\");
}

/* Indentation and rules are common, and have no digit. */
static size_t
find_hex(struct class_runs *runs, size_t at)
{
	struct cursor text = runs->bytes;

	while ((at = class_runs_find(runs, at)) < text.left) {
		size_t start = at;

		while (at < start + WRAPPING_RUN_MIN && hex_digit(text.at[at]) < 0)
			at++;
		if (at == start)
			break;
	}
	return at;
}

const struct wrapping hex_wrapping = {.state_size = sizeof(struct hex),
    .read = read_hex,
    .characters = &characters,
    .find = find_hex,
    .encoding = ENCODING_HEX};
