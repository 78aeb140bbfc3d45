#include "sensor/secret/hits.h"

#include <stdlib.h>

#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"

/* RFC 1035 section 2.3.4. A longer one is searched in overlapping parts. */
enum { HOST_NAME_SIZE_MAX = 255 };

_Static_assert((int)UNWRAP_TEXT_MIN <= (int)CANARY_SIZE_MIN, "a value could hide in shorter text");

/* Stands beside the hit of the same index. */
struct hit_detail {
	size_t canary;
	bool *seen; /* for each byte of the value */
};

/* The search of one text. */
struct sighting {
	struct hits *hits;
	enum encoding plain_means;
	bool unwrapped, found, progressed;
	struct buffer shown; /* the matches in what was shown before, if they are to be left out */
};

static bool
add_hit(struct hits *hits, size_t canary, enum encoding encoding)
{
	struct flow_facts *facts = hits->facts;
	size_t size = canaries_value(hits->set, canary).left;

	if (facts->hit_count == FLOW_HITS_MAX) {
		hits->overflowed = true;
		return false;
	}
	facts->hits = mem_grow(facts->hits, facts->hit_count, sizeof *facts->hits);
	hits->details = mem_grow(hits->details, facts->hit_count, sizeof *hits->details);
	hits->details[facts->hit_count] =
	    (struct hit_detail){canary, mem_zeroed(size, sizeof(bool))};
	facts->hits[facts->hit_count++] =
	    (struct canary_hit){.label = canaries_label(hits->set, canary),
	        .encoding = encoding,
	        .bytes_total = (uint32_t)size};
	hits->unwrapper.footprint += sizeof *facts->hits + sizeof *hits->details + size;
	return true;
}

static void
record(struct sighting *sighting, const struct canary_match *match)
{
	struct hits *hits = sighting->hits;
	struct flow_facts *facts = hits->facts;
	size_t index = 0;

	while (index < facts->hit_count &&
	    (hits->details[index].canary != match->index ||
	        facts->hits[index].encoding != match->encoding))
		index++;
	if (index == facts->hit_count && !add_hit(hits, match->index, match->encoding))
		return;
	facts->hits[index].shared |= match->shared;
	for (size_t at = match->offset; at < match->offset + match->size; at++)
		if (!hits->details[index].seen[at]) {
			hits->details[index].seen[at] = sighting->progressed = true;
			facts->hits[index].bytes_seen++;
			facts->hits[index].unwrapped |= sighting->unwrapped;
		}
}

/* Bytes that could be of several values add no hit beside one that explains them. */
static void
record_tied(struct sighting *sighting, const struct canary_match *match)
{
	const struct hits *hits = sighting->hits;

	for (size_t i = 0; i < hits->facts->hit_count; i++)
		if (hits->details[i].canary != match->index &&
		    canaries_share(hits->set, match, hits->details[i].canary))
			return;
	record(sighting, match);
}

void
hits_decide(struct hits *hits)
{
	struct sighting sighting = {.hits = hits};

	if (hits == NULL || hits->undecided.size == 0)
		return;
	record_tied(&sighting, &hits->undecided);
	hits->fresh |= sighting.progressed;
	hits->undecided.size = 0;
}

static void
on_shown(void *shown, const struct canary_match *match)
{
	buffer_add(shown, match, sizeof *match);
}

/* Each stands for one match only, since the new bytes may hold the same again. */
static bool
take_shown(struct buffer *shown, const struct canary_match *match)
{
	struct canary_match *all = (void *)shown->data;

	for (size_t i = 0; i < shown->size / sizeof *all; i++)
		if (all[i].index == match->index && all[i].encoding == match->encoding &&
		    all[i].offset == match->offset && all[i].size == match->size) {
			all[i].size = 0;
			return true;
		}
	return false;
}

static void
on_found(void *context, const struct canary_match *found)
{
	struct sighting *sighting = context;
	struct hits *hits = sighting->hits;
	struct canary_match match = *found;

	if (take_shown(&sighting->shown, found))
		return;
	sighting->found = true;
	if (match.encoding == ENCODING_PLAIN)
		match.encoding = sighting->plain_means;
	if (!match.tied) {
		record(sighting, &match);
	} else if (!match.open) {
		record_tied(sighting, &match);
	} else {
		if (!canaries_share(hits->set, &hits->undecided, match.index))
			hits_decide(hits);
		hits->undecided = match;
	}
}

static void
on_found_again(void *context, const struct canary_match *match)
{
	(void)match;
	((struct hits *)context)->fresh = true;
}

static void
scan(const struct hits *hits, const struct layer_text *text, size_t size, canary_found *found,
    void *context)
{
	struct cursor bytes = cur_make(text->bytes.at, size);

	if (text->only_encoded)
		canaries_scan_encoded(hits->set, bytes, text->origins, found, context);
	else if (text->is_ascii)
		canaries_scan_ascii(hits->set, bytes, found, context);
	else
		canaries_scan_unescaped(hits->set, bytes, text->origins, found, context);
}

static void
search_text(struct unwrapper *unwrapper, const struct layer_text *text)
{
	struct hits *hits = (struct hits *)unwrapper;
	struct sighting sighting = {.hits = hits,
	    .plain_means = text->encoding,
	    .unwrapped =
	        text->is_unwrapped || (text->old_size > 0 && hits->facts->ends.proto != PROTO_TCP)};
	struct cursor bytes = text->bytes;

	if (hits->has_earlier)
		scan(hits, text, text->old_size, on_shown, &sighting.shown);
	scan(hits, text, bytes.left, on_found, &sighting);
	if (hits->has_earlier)
		buffer_free(&sighting.shown);
	hits->fresh |= sighting.progressed;
	/* A hit that lies wholly in what was shown before is an old one. */
	if (sighting.found && !hits->fresh && cur_skip(&bytes, text->old_size))
		canaries_scan(hits->set, bytes, on_found_again, hits);
}

struct hits *
hits_new(const struct canaries *set, struct flow_facts *facts, struct unwrap_budget *budget)
{
	const bool *sought = canaries_bytes(set);
	struct hits *hits = mem_alloc(sizeof *hits);

	*hits = (struct hits){.set = set,
	    .facts = facts,
	    .unwrapper = {.budget = budget,
	        .search = search_text,
	        .sought = sought,
	        .seeks_binary = canaries_have_non_ascii(set),
	        .seeks_leads = sought['\\'] || sought['%']}};
	return hits;
}

void
hits_scan(struct hits *hits, struct cursor bytes)
{
	if (hits != NULL && bytes.left >= CANARY_SIZE_MIN)
		search_text(&hits->unwrapper, &(struct layer_text){.bytes = bytes});
}

void
hits_scan_name(struct hits *hits, struct cursor name)
{
	uint8_t joined[HOST_NAME_SIZE_MAX], byte;
	size_t size = 0;

	if (hits == NULL)
		return;
	hits_scan(hits, name);
	while (cur_u8(&name, &byte)) {
		if (size == sizeof joined) {
			hits_scan(hits, cur_make(joined, size));
			memmove(joined, joined + size - UNWRAP_TAIL_SIZE, UNWRAP_TAIL_SIZE);
			size = UNWRAP_TAIL_SIZE;
		}
		if (byte != '.')
			joined[size++] = byte;
	}
	hits_scan(hits, cur_make(joined, size));
}

void
hits_carry_over(struct hits *hits)
{
	if (hits == NULL)
		return;
	for (struct flow_facts *facts = hits->facts; facts->hit_count > 0;) {
		size_t last = --facts->hit_count;

		free(hits->details[last].seen);
		hits->unwrapper.footprint -=
		    sizeof *facts->hits + sizeof *hits->details + facts->hits[last].bytes_total;
		hits->has_earlier = true;
	}
}

size_t
hits_footprint(const struct hits *hits)
{
	return hits != NULL ? sizeof *hits + hits->unwrapper.footprint : 0;
}

void
hits_free(struct hits *hits)
{
	if (hits == NULL)
		return;
	for (size_t i = 0; i < hits->facts->hit_count; i++)
		free(hits->details[i].seen);
	free(hits->details);
	free(hits->facts->hits);
	free(hits);
}
