/* The canary search against plain encoders, among a hundred values, in noise, in any split. */
#include "sensor/secret/content.h"
#include "sensor/secret/hits.h"
#include "tests/unit/samples.h"

enum { VALUES = 100, VALUE_SIZE = 40, PLAYS = 800 };

static const struct form {
	enum encoding encoding;
	unsigned bits;
	const char *alphabet, *before_byte;
} forms[] = {
    {ENCODING_PLAIN, 8, NULL, ""},
    {ENCODING_HEX, 4, "0123456789aBcDeF", ""},
    {ENCODING_PERCENT, 4, "0123456789ABCDEF", "%"},
    {ENCODING_BASE32, 5, "abcdefghijklmNOPQRSTUVWXYZ234567", ""},
    {ENCODING_BASE64, 6, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", ""},
    {ENCODING_BASE64, 6, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", ""},
};

/* Encodes `shift` zero bytes and then `data`. */
static void
encode(struct buffer *out, const struct form *form, size_t shift, struct cursor data)
{
	for (size_t bit = 0; bit < 8 * (shift + data.left); bit += form->bits) {
		unsigned digit = 0;

		for (size_t at = bit; at < bit + form->bits; at++) {
			bool inside = at / 8 >= shift && at / 8 - shift < data.left;

			digit = digit << 1 | (inside && (data.at[at / 8 - shift] & 0x80 >> at % 8));
		}
		if (bit % 8 == 0 && *form->before_byte != '\0')
			buffer_add_text(out, form->before_byte);
		*buffer_extend(out, 1) =
		    form->alphabet != NULL ? (uint8_t)form->alphabet[digit] : (uint8_t)digit;
	}
}

static void
add_noise(struct buffer *out, uint64_t *chance)
{
	for (size_t left = sample_below(chance, 30); left > 0; left--)
		*buffer_extend(out, 1) = (uint8_t)(0xf0 + sample_below(chance, 16));
}

/* As JSON would carry it: with one character escaped, or a line's end before that character. */
static void
add_quoted(struct buffer *out, struct cursor text, uint64_t *chance)
{
	size_t at = sample_below(chance, text.left);

	buffer_add(out, text.at, at);
	if (sample_below(chance, 2) == 0)
		buffer_printf(out, "\\u%04x", text.at[at]);
	else
		buffer_printf(out, "\\r\\n%c", text.at[at]);
	buffer_add(out, text.at + at + 1, text.left - at - 1);
}

/* The values are printable, or else hold bytes above ASCII; never those of the noise. */
static struct canaries *
make_set(uint64_t *chance, bool binary)
{
	struct canaries *set = canaries_new();
	uint8_t value[VALUE_SIZE];
	struct error err;

	for (size_t i = 0; i < VALUES; i++) {
		for (size_t at = 0; at < sizeof value; at++)
			value[at] = (uint8_t)('!' + sample_below(chance, binary ? 200 : 94));
		ck_assert_int_eq(
		    canaries_add(set, "label", cur_make(value, sizeof value), &err), 0);
	}
	return set;
}

static void
play(const struct canaries *set, const struct form *form, bool quoted, uint64_t *chance)
{
	size_t index = sample_below(chance, VALUES), size = 10 + sample_below(chance, 6);
	const uint8_t *start =
	    canaries_value(set, index).at + sample_below(chance, VALUE_SIZE - size + 1);
	struct flow_facts facts = {0};
	struct unwrap_budget budget = {0};
	struct hits *hits = hits_new(set, &facts, &budget);
	struct buffer encoded = {0}, sent = {0};

	encode(&encoded, form, sample_below(chance, 5), cur_make(start, size));
	add_noise(&sent, chance);
	if (quoted)
		add_quoted(&sent, cur_make(encoded.data, encoded.size), chance);
	else
		buffer_add(&sent, encoded.data, encoded.size);
	add_noise(&sent, chance);
	for (size_t at = 0, most = 1 + sample_below(chance, 90); at < sent.size;) {
		size_t end = at + 1 + sample_below(chance, most);
		struct cursor part =
		    sample_part(cur_make(sent.data, sent.size), at, LESSER(end, sent.size));

		content_feed(content_payload(hits), part);
		sample_free(part);
		at = end;
	}
	contents_finish(hits);
	ck_assert_uint_eq(facts.hit_count, size >= CANARY_SIZE_MIN);
	for (size_t i = 0; i < facts.hit_count; i++) {
		ck_assert_ptr_eq(facts.hits[i].label, canaries_label(set, index));
		ck_assert_uint_eq(facts.hits[i].encoding, form->encoding);
		ck_assert_uint_eq(facts.hits[i].bytes_seen, size);
	}
	hits_free(hits);
	buffer_free(&encoded);
	buffer_free(&sent);
}

START_TEST(twelve_bytes_are_found_and_eleven_are_not)
{
	uint64_t chance = (uint64_t)_i;

	for (int binary = 0; binary <= 1; binary++) {
		struct canaries *set = make_set(&chance, binary);
		bool is_radix =
		    forms[_i].encoding != ENCODING_PLAIN && forms[_i].encoding != ENCODING_PERCENT;

		for (int i = 0; i < PLAYS; i++)
			play(set, &forms[_i], is_radix && i % 2 == 1, &chance);
		canaries_free(set);
	}
}
END_TEST

START_TEST(values_outside_the_bounds_are_refused)
{
	static const uint8_t value[CANARY_SIZE_MAX + 1];
	struct canaries *set = canaries_new();
	struct error err;

	ck_assert_int_eq(canaries_add(set, "short", cur_make(value, 11), &err), -1);
	ck_assert_int_eq(canaries_add(set, "long", cur_make(value, sizeof value), &err), -1);
	ck_assert_uint_eq(canaries_count(set), 0);
	canaries_free(set);
}
END_TEST

SUITE(canary)
{
	ADD_ROWS(twelve_bytes_are_found_and_eleven_are_not, forms);
	tcase_add_test(tests, values_outside_the_bounds_are_refused);
}
