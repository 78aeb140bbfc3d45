/* RFC 4648, in either alphabet, on one line or on many, which may be indented. */
#include "sensor/secret/unwrap/table.h"

/* A shorter line is the last. Encoders wrap at 60 or more. */
enum { FULL_LINE_MIN = 32 };
/* What stands before the data, such as a URL's path, can be made of digits too. */
enum { PREAMBLE_MAX = 256 };

/* Each digit's value, plus 1. */
static const uint8_t values[256] = {['A'] = 1,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    9,
    10,
    11,
    12,
    13,
    14,
    15,
    16,
    17,
    18,
    19,
    20,
    21,
    22,
    23,
    24,
    25,
    26,
    ['a'] = 27,
    28,
    29,
    30,
    31,
    32,
    33,
    34,
    35,
    36,
    37,
    38,
    39,
    40,
    41,
    42,
    43,
    44,
    45,
    46,
    47,
    48,
    49,
    50,
    51,
    52,
    ['0'] = 53,
    54,
    55,
    56,
    57,
    58,
    59,
    60,
    61,
    62,
    ['+'] = 63,
    ['-'] = 63,
    ['/'] = 64,
    ['_'] = 64};

/* The first three bytes of gzip, zip, zstd, xz and bzip2. */
static const uint32_t openings[] = {0x1f8b08, 0x504b03, 0x28b52f, 0xfd377a, 0x425a68};

struct base64 {
	uint32_t bits; /* of the latest digits */
	unsigned held; /* how many of them are in no byte yet */
	size_t digits, on_line;
};

static void
add_three(struct unwrapped *out, uint32_t bits)
{
	uint8_t *to = out->bytes + out->size;

	out->size += 3;
	to[0] = (uint8_t)(bits >> 16);
	to[1] = (uint8_t)(bits >> 8);
	to[2] = (uint8_t)bits;
}

static void
add_digit(struct base64 *base64, unsigned value, struct unwrapped *out)
{
	base64->bits = base64->bits << 6 | value;
	base64->held += 6;
	base64->on_line++;
	if (base64->held >= 8) {
		base64->held -= 8;
		out->bytes[out->size++] = (uint8_t)(base64->bits >> base64->held);
	}
	if (++base64->digits > PREAMBLE_MAX || base64->held == 0)
		return;
	for (size_t i = 0; i < COUNT_OF(openings); i++)
		if ((base64->bits & 0xffffff) == openings[i]) {
			add_three(out, openings[i]);
			base64->held = 0;
		}
}

static void
add_whole_groups(struct base64 *base64, struct cursor *in, struct unwrapped *out)
{
	size_t most = LESSER(in->left, sizeof out->bytes - out->size), size = 0;

	for (const uint8_t *at = in->at; size + 4 <= most; size += 4, at += 4) {
		uint32_t bits = (values[at[0]] - 1U) << 18 | (values[at[1]] - 1U) << 12 |
		    (values[at[2]] - 1U) << 6 | (values[at[3]] - 1U);

		if (bits > 0xffffff)
			break;
		add_three(out, bits);
	}
	base64->on_line += cur_take_up_to(in, size).left;
}

static enum unwrap_step
read_base64(void *state, struct cursor *in, struct unwrapped *out)
{
	struct base64 *base64 = state;

	for (uint8_t c;;) {
		if (base64->held == 0 && base64->digits >= PREAMBLE_MAX)
			add_whole_groups(base64, in, out);
		if (out->size + 4 > sizeof out->bytes)
			return UNWRAP_NEEDS_ROOM;
		if (!cur_u8(in, &c))
			return UNWRAP_NEEDS_INPUT;
		if (values[c] != 0)
			add_digit(base64, values[c] - 1U, out);
		else if (c == '\n' && base64->on_line >= FULL_LINE_MIN)
			base64->on_line = 0;
		else if (c != '\r' && (base64->on_line > 0 || (c != ' ' && c != '\t')))
			return UNWRAP_ENDED;
	}
}

static struct byte_class digits;

static __attribute__((constructor)) void
gather_digits(void)
{
	for (size_t c = 0; c < sizeof values; c++)
		if (values[c] != 0)
			class_add(&digits, (uint8_t)c);
}

const struct wrapping base64_wrapping = {.state_size = sizeof(struct base64),
    .read = read_base64,
    .characters = &digits,
    .find = class_runs_find,
    .encoding = ENCODING_BASE64};
