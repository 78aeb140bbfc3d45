/*
 * A layer is one stream of bytes. It shows its text to a search, finds the wrapped data that begins
 * anywhere in it, and feeds what that holds to a layer of its own. It keeps only a short tail.
 */
#ifndef SENSOR_SECRET_UNWRAP_LAYER_H
#define SENSOR_SECRET_UNWRAP_LAYER_H

#include "sensor/facts/facts.h"

/* Compressions, base64 and hex within each other. Escapes add no depth. */
enum { UNWRAP_DEPTH_MAX = 8 };
/* Each byte that is sent pays for this many decompressed ones, and so much can be saved up. */
enum { UNWRAP_RATIO_MAX = 100 };
#define UNWRAP_SAVINGS_MAX (64 * MIB)
/* For all decompressors that are at work at once. */
#define UNWRAP_MEMORY_MAX (128 * MIB)
/* Less text than this is not shown. A layer's tail holds it in any encoding. */
enum { UNWRAP_TEXT_MIN = 12, UNWRAP_TAIL_SIZE = 128 };

/* Shared by all flows, so that many small bombs cost no more than one. A zeroed one is full. */
struct unwrap_budget {
	size_t memory, spent;
};

/* Why something was not opened. */
enum unwrap_loss {
	LOSS_DEPTH = 1 << 0,
	LOSS_RATIO = 1 << 1,
	LOSS_MEMORY = 1 << 2,
	LOSS_SHUT = 1 << 3,
};

struct layer_text {
	struct cursor bytes;
	size_t old_size;        /* so many at the start were shown before */
	enum encoding encoding; /* in which they were sent, apart from any compression */
	const uint8_t *origins; /* of each, as in unescape.h; or NULL if no escapes were undone */
	bool only_encoded; /* whatever stands in them unencoded has been shown as it was sent */
	bool is_unwrapped; /* they were not sent as they are */
	bool is_ascii;     /* as is all that is sought; and no escapes were undone */
};

/* What the layers of one flow share. */
struct unwrapper {
	struct unwrap_budget *budget;
	void (*search)(struct unwrapper *unwrapper, const struct layer_text *text);
	const bool *sought; /* by value: the bytes that can be part of what is searched for */
	bool seeks_binary;  /* every byte counts as text, and not only ASCII */
	bool seeks_leads;   /* text is also shown with its escapes undone just once */
	unsigned losses;    /* the owner clears them */
	size_t footprint;   /* apart from what the budget counts */
};

struct layer *layer_new(struct unwrapper *unwrapper);
/* Before the first byte: an HTTP coding, applied after those that were declared before. */
void layer_declare(struct layer *layer, struct cursor coding);
void layer_feed(struct layer *layer, struct cursor bytes);
/* Shows what was held back, and ends all wrapped data. What is fed next is a new beginning. */
void layer_break(struct layer *layer);
/* Breaks it first. */
void layer_free(struct layer *layer);

#endif
