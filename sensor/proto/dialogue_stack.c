/* Opens, feeds and closes the layer that lies inside another. */
#include "sensor/proto/dialogue_stack.h"

/* Returns the next layer, which it makes if need be; or NULL if that would lie too deep. */
struct dialogue *
dialogue_need_next(struct dialogue *talk, struct observer *obs)
{
	if (talk->depth == LAYER_DEPTH_MAX) {
		observer_unread(obs);
		talk->route[SIDE_CLIENT] = TO_NOWHERE;
	} else if (talk->next == NULL) {
		talk->next = dialogue_new(talk->table, talk->layer.port);
		talk->next->depth = talk->depth + 1;
		talk->next->layer.inner = talk->layer.inner;
		talk->next->layer.decrypted = talk->layer.decrypted;
		talk->next->first_name = obs->facts->name_count;
	}
	return talk->next;
}

static struct dialogue *
dialogue_of(struct layer *layer)
{
	return (void *)((char *)layer - offsetof(struct dialogue, layer));
}

struct dialogue *
dialogue_branch(struct layer *layer, uint16_t port)
{
	const struct dialogue *talk = dialogue_of(layer);
	struct dialogue *branch;

	if (talk->depth == LAYER_DEPTH_MAX)
		return NULL;
	branch = dialogue_new(talk->table, port);
	branch->depth = talk->depth + 1;
	branch->layer.inner = true;
	branch->layer.decrypted = layer->decrypted;
	return branch;
}

void
layer_pass_on(struct layer *layer, enum side side, struct cursor plain, struct observer *obs)
{
	struct dialogue *next = dialogue_need_next(dialogue_of(layer), obs);
	bool was_decrypted = obs->decrypted, inspected = obs->inspected;

	if (next == NULL) {
		layer->sealed = OBSTACLE_BOUND;
		observer_sealed(obs, OBSTACLE_BOUND, 0);
		return;
	}
	next->layer.decrypted = obs->decrypted = true;
	while (plain.left > 0)
		dialogue_bytes(next, side, &plain, obs);
	obs->decrypted = was_decrypted;
	obs->inspected = inspected;
}

/* Half a line must not be read as the whole. The flow's obstacle says what was missed. */
void
layer_cut_next(struct layer *layer, struct observer *obs)
{
	struct dialogue *next = dialogue_of(layer)->next;
	uint32_t lost = obs->facts->traits & TRAIT_NAME_LOST;
	bool was_decrypted = obs->decrypted;

	if (next == NULL)
		return;
	obs->decrypted = true;
	dialogue_hole(next, SIDE_CLIENT, UINT64_MAX, obs);
	obs->decrypted = was_decrypted;
	obs->facts->traits = (obs->facts->traits & ~(uint32_t)TRAIT_NAME_LOST) | lost;
}

void
layer_end_next(struct layer *layer, struct observer *obs)
{
	struct dialogue *talk = dialogue_of(layer);

	dialogue_finish(talk->next, true, obs);
	dialogue_free(talk->next);
	talk->next = NULL;
}

void
dialogue_begin_tunnel(struct dialogue *talk, struct observer *obs)
{
	if (dialogue_need_next(talk, obs) == NULL)
		return;
	observer_trait(obs, TRAIT_TUNNEL);
	if (obs->watcher != NULL)
		obs->watcher->tunnel(obs->watcher_context);
	talk->next->layer.port = talk->layer.tunnel_port;
	talk->next->layer.inner = true;
	talk->route[SIDE_CLIENT] = TO_NEXT;
}

/* Some proxies drop what came before their reply, so the server may start with the next byte. */
void
dialogue_open_next(struct dialogue *talk, struct observer *obs)
{
	if (dialogue_is_mid_message(talk->next) ||
	    dialogue_has_progress(talk->next, PROGRESS_ADRIFT))
		observer_trait(obs, TRAIT_NAME_LOST);
	talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = TO_NEXT;
}

void
dialogue_hand_over(struct dialogue *talk, enum side side, struct observer *obs)
{
	/* A layer that has been given unwrapped bytes just reads on. */
	if (talk->next != NULL && talk->route[SIDE_CLIENT] == TO_PARSER) {
		talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = TO_NEXT;
		return;
	}
	if (talk->next == NULL) {
		dialogue_finish_parser(talk, false, obs);
		if (dialogue_need_next(talk, obs) == NULL)
			return;
		talk->next->layer.upgraded = side == SIDE_SERVER;
		talk->next->layer.greeting = talk->layer.greeting;
	}
	dialogue_open_next(talk, obs);
	if (talk->layer.successor != NULL && talk->next->protocol == NULL)
		dialogue_start_parser(talk->next, talk->layer.successor);
}

/* The proxy did not open the tunnel, though the client may have started to use it. */
void
dialogue_close_tunnel(struct dialogue *talk, struct observer *obs)
{
	struct dialogue *tunnel = talk->next;
	bool goes_on = talk->protocol->outlives_denial;

	/* It may then serve the requests that were sent behind the refused one. */
	if (goes_on && tunnel->protocol == talk->protocol)
		return;
	dialogue_finish(tunnel, true, obs);
	for (size_t i = tunnel->first_name; i < obs->facts->name_count; i++) {
		if (obs->facts->names[i].asked == 0)
			observer_asked(obs, (int)i);
		observer_replied(obs, (int)i, talk->layer.denial);
	}
	dialogue_free(tunnel);
	talk->next = NULL;
	talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = goes_on ? TO_PARSER : TO_NOWHERE;
}
