/*
 * Each piece is read behind the tail of the last, so wrapped data is found however it is split:
 *
 *	piece -> compression                 -> inner layer
 *	      -> text -> unescaped -> base64 -> inner layer
 *	                           -> hex    -> inner layer
 */
#include "sensor/secret/unwrap/layer.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/secret/unwrap/table.h"
#include "sensor/secret/unwrap/unescape.h"

enum { TAIL = UNWRAP_TAIL_SIZE, PIECE_MAX = 8192, CODING_BITS = 8 };

/* A tail and the piece behind it. Offsets in the stream count from its last break. */
struct window {
	struct cursor bytes;
	uint64_t offset;
};

/* Wrapped data that is being read. */
struct decoder {
	const struct wrapping *wrapping;
	struct layer *inner;     /* made for its first output */
	uint64_t retry;          /* the first offset at which something else may begin */
	size_t charged, deposit; /* with the budget: memory, and work */
	max_align_t state[];
};

/* The place of one kind of wrapping in a stream. */
struct track {
	struct decoder *decoder; /* NULL between wrapped data */
	uint64_t next;           /* the offset up to which it has read */
};

/* A run of text with its escapes undone. */
struct text {
	struct unescaper unescaper;
	struct track tracks[TEXT_WRAPPINGS];
	uint64_t size, sought_size, digit_size; /* as in struct unescaped */
	uint8_t tail[TAIL], origins[TAIL];
};

struct layer {
	struct unwrapper *unwrapper;
	struct track compression;
	struct text *text, *text_once; /* while the tail ends in text */
	uint64_t size;
	uint64_t codings; /* those declared, the outermost lowest */
	enum encoding encoding;
	uint8_t depth;
	uint8_t text_size; /* of the text that ends the tail */
	bool guesses;      /* at what has no magic */
	uint8_t tail[TAIL];
};

static void feed(struct layer *layer, struct cursor bytes);

static void *
allocate(struct unwrapper *unwrapper, size_t size)
{
	unwrapper->footprint += size;
	return memset(mem_alloc(size), 0, size);
}

static void
deallocate(struct unwrapper *unwrapper, void *block, size_t size)
{
	unwrapper->footprint -= size;
	free(block);
}

struct layer *
layer_new(struct unwrapper *unwrapper)
{
	struct layer *layer = allocate(unwrapper, sizeof *layer);

	layer->unwrapper = unwrapper;
	layer->guesses = true;
	return layer;
}

void
layer_declare(struct layer *layer, struct cursor coding)
{
	uint8_t number = table_coding(coding);

	if (number == 0)
		return;
	if (layer->codings >> CODING_BITS * (UNWRAP_DEPTH_MAX - 1) != 0)
		layer->unwrapper->losses |= LOSS_DEPTH;
	layer->codings = layer->codings << CODING_BITS | number;
}

static bool
is_compression(const struct wrapping *wrapping)
{
	return wrapping->footprint != NULL;
}

static struct layer *
inner_layer(const struct layer *outer, const struct wrapping *wrapping)
{
	struct layer *inner = layer_new(outer->unwrapper);

	inner->depth = outer->depth + 1;
	inner->encoding = wrapping->encoding;
	/* What a guess yields must not pass for data that is too deep. */
	inner->guesses = !is_compression(wrapping) && inner->depth < UNWRAP_DEPTH_MAX;
	inner->codings = is_compression(wrapping) ? outer->codings >> CODING_BITS : 0;
	return inner;
}

static void
open_decoder(
    struct layer *layer, struct track *track, const struct wrapping *wrapping, uint64_t retry)
{
	track->decoder = allocate(layer->unwrapper, sizeof *track->decoder + wrapping->state_size);
	track->decoder->wrapping = wrapping;
	track->decoder->retry = retry;
}

static void
close_decoder(struct layer *layer, struct track *track)
{
	struct decoder *decoder = track->decoder;

	if (decoder == NULL)
		return;
	layer_free(decoder->inner);
	if (is_compression(decoder->wrapping))
		decoder->wrapping->release(decoder->state);
	layer->unwrapper->budget->memory -= decoder->charged;
	deallocate(layer->unwrapper, decoder, sizeof *decoder + decoder->wrapping->state_size);
	track->decoder = NULL;
}

/* For data that is damaged or cut short. Its receiver may still make out what never came out. */
static void
note_unfinished(struct layer *layer, const struct decoder *decoder)
{
	if (decoder != NULL && decoder->wrapping->is_mid_block != NULL &&
	    decoder->wrapping->is_mid_block(decoder->state))
		layer->unwrapper->losses |= LOSS_SHUT;
}

/* Returns the loss if a decompressor may not go on, or 0. */
static unsigned
charge(struct unwrap_budget *budget, struct decoder *decoder, const struct unwrapped *out)
{
	size_t footprint = decoder->wrapping->footprint(decoder->state);
	size_t output = out->size + out->deposit;

	budget->memory += footprint - decoder->charged;
	decoder->charged = footprint;
	if (output > UNWRAP_SAVINGS_MAX - budget->spent)
		return LOSS_RATIO;
	budget->spent += output;
	decoder->deposit += out->deposit;
	return budget->memory > UNWRAP_MEMORY_MAX ? LOSS_MEMORY : 0;
}

/* Gives the rest of the window to the track's decoder, and closes that if it ends. */
static void
decode(struct layer *layer, struct track *track, const struct window *window)
{
	struct decoder *decoder = track->decoder;
	struct unwrap_budget *budget = layer->unwrapper->budget;
	struct cursor in = window->bytes;
	struct unwrapped out;
	enum unwrap_step step;
	unsigned loss = 0;

	cur_take_up_to(&in, (size_t)(track->next - window->offset));
	do {
		out.size = out.deposit = 0;
		step = decoder->wrapping->read(decoder->state, &in, &out);
		if (step == UNWRAP_TOO_LARGE)
			loss = LOSS_MEMORY;
		else if (step == UNWRAP_SHUT)
			loss = LOSS_SHUT;
		else if (is_compression(decoder->wrapping))
			loss = charge(budget, decoder, &out);
		if (out.size > 0 && decoder->inner == NULL)
			decoder->inner = inner_layer(layer, decoder->wrapping);
		if (out.size > 0)
			feed(decoder->inner, cur_make(out.bytes, out.size));
	} while (step == UNWRAP_NEEDS_ROOM && loss == 0);
	track->next = window->offset + window->bytes.left - in.left;
	if (step == UNWRAP_NEEDS_INPUT && loss == 0)
		return;
	if (step == UNWRAP_NOT_WRAPPED) {
		note_unfinished(layer, decoder);
		track->next -= LESSER(track->next, TAIL);
	} else if (step == UNWRAP_ENDED) {
		budget->spent -= LESSER(budget->spent, decoder->deposit);
	} else {
		layer->unwrapper->losses |= loss;
	}
	track->next = GREATER(track->next, decoder->retry);
	close_decoder(layer, track);
}

/* Reads all wrapped data in the window: that of one text wrapping, or for NULL any compression. */
static void
follow(struct layer *layer, struct track *track, const struct window *window,
    const struct wrapping *text_wrapping)
{
	uint64_t end = window->offset + window->bytes.left;
	size_t unsure = text_wrapping != NULL ? WRAPPING_RUN_MIN - 1 : MAGIC_SIZE - 1;
	struct class_runs runs;

	if (text_wrapping != NULL)
		class_runs_begin(&runs, text_wrapping->characters, window->bytes, WRAPPING_RUN_MIN);
	while (track->next < end) {
		if (track->decoder == NULL) {
			size_t at = (size_t)(track->next - window->offset);
			const struct wrapping *wrapping = text_wrapping;

			if (wrapping == NULL)
				wrapping = table_find_magic(window->bytes, &at);
			else if ((at = wrapping->find(&runs, at)) == window->bytes.left)
				wrapping = NULL;
			if (wrapping == NULL) {
				track->next = end - LESSER(end - track->next, unsure);
				return;
			}
			track->next = window->offset + at;
			open_decoder(layer, track, wrapping, track->next + 1);
		}
		decode(layer, track, window);
	}
}

static void
keep_tail(void *tail, const void *bytes, size_t size)
{
	if (size >= TAIL)
		memcpy(tail, (const uint8_t *)bytes + size - TAIL, TAIL);
	else
		memcpy(tail, bytes, size);
}

/* An empty piece ends the text. */
static void
read_text(struct layer *layer, struct text *text, struct cursor piece)
{
	uint8_t bytes[TAIL + TAIL + PIECE_MAX + UNESCAPE_HELD_MAX];
	uint8_t origins[sizeof bytes];
	size_t old_size = (size_t)LESSER(text->size, TAIL);
	struct unescaped out = {layer->unwrapper->sought, bytes, origins, .size = old_size};
	struct window window = {.offset = text->size - old_size};

	memcpy(bytes, text->tail, TAIL);
	memcpy(origins, text->origins, TAIL);
	memset(origins + old_size, ORIGIN_AS_SENT, piece.left + UNESCAPE_HELD_MAX);
	if (piece.left > 0)
		unescape(&text->unescaper, piece, &out);
	else
		unescape_finish(&text->unescaper, &out);
	if (out.too_deep)
		layer->unwrapper->losses |= LOSS_DEPTH;
	if (out.sought_size > 0)
		text->sought_size = window.offset + out.sought_size;
	if (out.digit_size > 0)
		text->digit_size = window.offset + out.digit_size;
	if (GREATER(text->sought_size, text->digit_size) > window.offset && out.size > old_size)
		layer->unwrapper->search(layer->unwrapper,
		    &(struct layer_text){cur_make(bytes, out.size), old_size, layer->encoding,
		        origins, text->sought_size <= window.offset, true, false});
	keep_tail(text->tail, bytes, out.size);
	keep_tail(text->origins, origins, out.size);
	text->size = window.offset + out.size;
	/* The last group of digits waits for what ends it. */
	if (piece.left == 0)
		bytes[out.size++] = '\0';
	window.bytes = cur_make(bytes, out.size);
	for (size_t i = 0; i < TEXT_WRAPPINGS && !text->unescaper.once; i++)
		if (piece.left > 0 || out.size > old_size + 1 || text->tracks[i].decoder != NULL)
			follow(layer, &text->tracks[i], &window, text_wrappings[i]);
}

static void
add_text(struct layer *layer, struct text **text, struct cursor piece)
{
	if (*text == NULL) {
		*text = allocate(layer->unwrapper, sizeof **text);
		(*text)->unescaper.once = text == &layer->text_once;
	}
	if (piece.left > 0)
		read_text(layer, *text, piece);
}

static void
end_text(struct layer *layer, struct text **text)
{
	if (*text == NULL)
		return;
	read_text(layer, *text, cur_make("", 0));
	for (size_t i = 0; i < TEXT_WRAPPINGS; i++)
		close_decoder(layer, &(*text)->tracks[i]);
	deallocate(layer->unwrapper, *text, sizeof **text);
	*text = NULL;
}

/* `run` is all text, and begins with `old_size` bytes of the tail. */
static void
read_run(struct layer *layer, struct cursor run, size_t old_size, bool goes_on)
{
	struct unwrapper *unwrapper = layer->unwrapper;

	if (run.left > old_size)
		unwrapper->search(unwrapper,
		    &(struct layer_text){run, old_size, layer->encoding, NULL, false,
		        layer->depth > 0, !unwrapper->seeks_binary});
	if (layer->text != NULL)
		cur_take_up_to(&run, old_size);
	else if (!goes_on && run.left < WRAPPING_RUN_MIN &&
	    class_find(table_leads(), run, 0) == run.left)
		return;
	add_text(layer, &layer->text, run);
	if (unwrapper->seeks_leads)
		add_text(layer, &layer->text_once, run);
	if (!goes_on) {
		end_text(layer, &layer->text);
		end_text(layer, &layer->text_once);
	}
}

/* Ciphertext and compressed data have next to no runs of ASCII. */
static void
read_runs(struct layer *layer, struct cursor bytes, size_t old_size)
{
	bool all = layer->unwrapper->seeks_binary;
	size_t start = old_size - layer->text_size, end = start;

	while ((start = all ? end : class_find_run(&class_ascii, bytes, end, UNWRAP_TEXT_MIN)) <
	    bytes.left) {
		end = all ? bytes.left : class_ascii_end(bytes, start);
		read_run(layer, cur_make(bytes.at + start, end - start),
		    old_size - LESSER(start, old_size), end == bytes.left);
		if (end == bytes.left) {
			layer->text_size = (uint8_t)LESSER(end - start, TAIL);
			return;
		}
	}
	while (start > end && bytes.at[start - 1] < 0x80)
		start--;
	layer->text_size = (uint8_t)(bytes.left - start);
}

/* A fill is no loss: in hex, "3333" stands for "33" at any depth. The tail lists its bytes. */
static void
note_too_deep(struct layer *layer, struct cursor bytes)
{
	enum { FILL_BYTES_MAX = 4 };

	layer->size += bytes.left;
	for (uint8_t byte; layer->text_size <= FILL_BYTES_MAX && cur_u8(&bytes, &byte);)
		if (memchr(layer->tail, byte, layer->text_size) == NULL)
			layer->tail[layer->text_size++] = byte;
	if (layer->size >= UNWRAP_TEXT_MIN && layer->text_size > FILL_BYTES_MAX)
		layer->unwrapper->losses |= LOSS_DEPTH;
}

static void
feed(struct layer *layer, struct cursor bytes)
{
	const struct wrapping *opening = NULL;
	uint8_t joined[TAIL + PIECE_MAX];

	if (layer->depth > UNWRAP_DEPTH_MAX) {
		note_too_deep(layer, bytes);
		return;
	}
	if (layer->size == 0 && layer->codings != 0)
		opening = table_compression((uint8_t)layer->codings);
	else if (layer->size == 0 && layer->guesses)
		opening = table_guess(bytes.at[0]);
	if (opening != NULL)
		open_decoder(layer, &layer->compression, opening, 0);
	for (const uint8_t *first = bytes.at; bytes.left > 0;) {
		struct cursor piece = cur_take_up_to(&bytes, PIECE_MAX);
		size_t old_size = (size_t)LESSER(layer->size, TAIL);
		struct window window = {
		    cur_make(joined, old_size + piece.left), layer->size - old_size};

		/* Behind the first piece, the tail is in place already. */
		if ((size_t)(piece.at - first) >= old_size) {
			window.bytes.at = piece.at - old_size;
		} else {
			memcpy(joined, layer->tail, TAIL);
			memcpy(joined + old_size, piece.at, piece.left);
		}
		read_runs(layer, window.bytes, old_size);
		follow(layer, &layer->compression, &window, NULL);
		keep_tail(layer->tail, window.bytes.at, window.bytes.left);
		layer->size += piece.left;
	}
}

void
layer_feed(struct layer *layer, struct cursor bytes)
{
	struct unwrap_budget *budget = layer->unwrapper->budget;

	if (bytes.left == 0)
		return;
	budget->spent -= LESSER(budget->spent, bytes.left * UNWRAP_RATIO_MAX);
	feed(layer, bytes);
}

void
layer_break(struct layer *layer)
{
	end_text(layer, &layer->text);
	end_text(layer, &layer->text_once);
	note_unfinished(layer, layer->compression.decoder);
	close_decoder(layer, &layer->compression);
	layer->compression.next = layer->size = layer->codings = 0;
	layer->text_size = 0;
}

void
layer_free(struct layer *layer)
{
	if (layer == NULL)
		return;
	layer_break(layer);
	deallocate(layer->unwrapper, layer, sizeof *layer);
}
