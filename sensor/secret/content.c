#include "sensor/secret/content.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/secret/hits.h"

/* So much of each end of a part that is left out is fed all the same: a value may lie across it. */
enum { SEAM_SIZE = 64 };

struct content {
	struct hits *hits;
	struct content *next, **link;
	struct layer *layer;
	uint8_t head_size;                  /* of what is being left out, how much has been fed */
	uint8_t seam_size, seam[SEAM_SIZE]; /* its latest bytes, which have not */
};

struct content *
content_open(struct hits *hits)
{
	struct content *content;

	if (hits == NULL)
		return NULL;
	content = mem_alloc(sizeof *content);
	*content = (struct content){.hits = hits,
	    .next = hits->contents,
	    .link = &hits->contents,
	    .layer = layer_new(&hits->unwrapper)};
	if (content->next != NULL)
		content->next->link = &content->next;
	hits->unwrapper.footprint += sizeof *content;
	return hits->contents = content;
}

void
content_declare(struct content *content, struct cursor codings)
{
	size_t start = 0;

	for (size_t at = 0; content != NULL && at <= codings.left; at++)
		if (at == codings.left || codings.at[at] == ',' || codings.at[at] <= ' ') {
			if (at > start)
				layer_declare(
				    content->layer, cur_make(codings.at + start, at - start));
			start = at + 1;
		}
}

static void
take(struct content *content, struct cursor bytes)
{
	if (bytes.left == 0)
		return;
	layer_feed(content->layer, cur_make(content->seam, content->seam_size));
	content->head_size = content->seam_size = 0;
	layer_feed(content->layer, bytes);
}

static void
leave_out(struct content *content, struct cursor bytes)
{
	struct cursor head = cur_take_up_to(&bytes, SEAM_SIZE - content->head_size);
	size_t added = LESSER(bytes.left, SEAM_SIZE);
	size_t kept = LESSER(content->seam_size, SEAM_SIZE - added);

	layer_feed(content->layer, head);
	content->head_size += (uint8_t)head.left;
	if (content->seam_size + bytes.left > SEAM_SIZE)
		layer_break(content->layer);
	if (added == SEAM_SIZE) {
		memcpy(content->seam, bytes.at + bytes.left - SEAM_SIZE, SEAM_SIZE);
	} else {
		memmove(content->seam, content->seam + content->seam_size - kept, kept);
		memcpy(content->seam + kept, bytes.at + bytes.left - added, added);
	}
	content->seam_size = (uint8_t)(kept + added);
}

void
content_skip(struct hits *hits, struct cursor bytes)
{
	struct content_offer *offer = hits != NULL ? hits->offer : NULL;
	uintptr_t before;

	if (offer == NULL || bytes.left == 0)
		return;
	before = (uintptr_t)bytes.at - (uintptr_t)offer->rest.at;
	if (before > offer->rest.left || bytes.left > offer->rest.left - before)
		return;
	take(offer->content, cur_take_up_to(&offer->rest, before));
	leave_out(offer->content, cur_take_up_to(&offer->rest, bytes.left));
}

void
content_feed(struct content *content, struct cursor bytes)
{
	if (content == NULL)
		return;
	content_skip(content->hits, bytes);
	take(content, bytes);
}

void
content_hole(struct content *content)
{
	if (content == NULL)
		return;
	layer_break(content->layer);
	content->head_size = content->seam_size = 0;
}

void
content_close(struct content *content)
{
	if (content == NULL)
		return;
	layer_free(content->layer);
	*content->link = content->next;
	if (content->next != NULL)
		content->next->link = content->link;
	content->hits->unwrapper.footprint -= sizeof *content;
	free(content);
}

void
content_whole(struct hits *hits, struct cursor bytes)
{
	struct content *content = bytes.left >= CANARY_SIZE_MIN ? content_open(hits) : NULL;

	content_feed(content, bytes);
	content_close(content);
}

void
content_offer(struct content_offer *offer, struct content *content, struct cursor piece)
{
	*offer = (struct content_offer){content, NULL, piece};
	if (content == NULL)
		return;
	content_skip(content->hits, piece);
	offer->outer = content->hits->offer;
	content->hits->offer = offer;
}

void
content_withdraw(struct content_offer *offer, size_t size)
{
	offer->rest.left -= LESSER(offer->rest.left, size);
}

void
content_settle(struct content_offer *offer)
{
	if (offer->content == NULL)
		return;
	offer->content->hits->offer = offer->outer;
	take(offer->content, offer->rest);
}

struct content *
content_payload(struct hits *hits)
{
	if (hits == NULL)
		return NULL;
	if (hits->payload == NULL)
		hits->payload = content_open(hits);
	return hits->payload;
}

void
contents_finish(struct hits *hits)
{
	if (hits == NULL)
		return;
	content_close(hits->payload);
	hits->payload = NULL;
	for (struct content *at = hits->contents; at != NULL; at = at->next)
		content_hole(at);
	hits_decide(hits);
}
