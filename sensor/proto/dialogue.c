/* Finds one layer's protocol, and gives its parser the bytes. dialogue_stack.c joins the layers. */
#include "sensor/proto/dialogue.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/proto/dialogue_stack.h"

struct dialogue *
dialogue_new(const struct stream_protocol *const *table, uint16_t port)
{
	struct dialogue *talk = mem_alloc(sizeof *talk);

	*talk = (struct dialogue){.table = table, .layer.port = port};
	return talk;
}

static struct dialogue *
current(struct dialogue *talk, enum side side)
{
	while (talk->route[side] == TO_NEXT && talk->next != NULL)
		talk = talk->next;
	return talk;
}

bool
dialogue_has_progress(const struct dialogue *talk, enum progress progress)
{
	if (talk->protocol == NULL || talk->protocol->progress == NULL)
		return progress == PROGRESS_MID_MESSAGE &&
		    (talk->protocol != NULL || talk->probed > 0);
	return talk->protocol->progress(&talk->layer) & progress;
}

void
dialogue_start_parser(struct dialogue *talk, const struct stream_protocol *protocol)
{
	talk->protocol = protocol;
	talk->layer.state = mem_zeroed(1, protocol->state_size);
	if (protocol->start != NULL)
		protocol->start(&talk->layer);
}

void
dialogue_finish_parser(struct dialogue *talk, bool closed, struct observer *obs)
{
	bool was_decrypted = obs->decrypted;

	obs->decrypted = talk->layer.decrypted;
	if (talk->protocol != NULL && talk->protocol->finish != NULL)
		talk->protocol->finish(&talk->layer, closed, obs);
	else if (talk->probed > 0)
		layer_note_opaque(&talk->layer, obs);
	obs->decrypted = was_decrypted;
}

static void
drop_parser(struct dialogue *talk)
{
	if (talk->protocol == NULL)
		return;
	if (talk->protocol->free != NULL)
		talk->protocol->free(talk->layer.state);
	free(talk->layer.state);
	talk->protocol = NULL;
	talk->layer.opening = talk->layer.tentative = false;
	talk->layer.sealed = OBSTACLE_NONE;
	for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
		buffer_free(&talk->layer.from[side].held);
		talk->layer.from[side].skip = 0;
	}
}

static void
become_opaque(struct dialogue *talk, struct observer *obs)
{
	drop_parser(talk);
	talk->opaque = true;
	talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = TO_NOWHERE;
	layer_note_opaque(&talk->layer, obs);
	dialogue_finish(talk->next, false, obs);
	dialogue_free(talk->next);
	talk->next = NULL;
}

static void
guess_again(struct dialogue *talk, enum entry entry)
{
	drop_parser(talk);
	talk->layer.entry = entry;
	talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = TO_PARSER;
	talk->layer.guessing = true;
	talk->opaque = talk->clients_turn = false;
	talk->preamble.latest = talk->tried = 0;
}

static void read_again(struct dialogue *talk, struct cursor bytes, struct observer *obs);

static void
yield(struct dialogue *talk, struct observer *obs)
{
	struct buffer held = talk->layer.from[SIDE_CLIENT].held;

	talk->layer.from[SIDE_CLIENT].held = (struct buffer){0};
	drop_parser(talk);
	read_again(talk, cur_make(held.data, held.size), obs);
	buffer_free(&held);
}

static void
settle(struct dialogue *talk, struct observer *obs)
{
	bool was_decrypted = obs->decrypted;

	obs->decrypted = talk->layer.decrypted;
	while (talk->layer.tentative)
		yield(talk, obs);
	obs->decrypted = was_decrypted;
}

/* A layer that unwraps calls on the next, so the recursion ends at LAYER_DEPTH_MAX. */
static void
parse(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	enum step step = talk->protocol->read[side](&talk->layer, data, obs);

	if (step == STEP_READ)
		return;
	if (step == STEP_FOREIGN)
		become_opaque(talk, obs);
	else if (step == STEP_YIELD)
		yield(talk, obs);
	else if (step == STEP_DONE)
		talk->route[side] = TO_NOWHERE;
	else if (step == STEP_HAND_OVER)
		dialogue_hand_over(talk, side, obs);
	else if (step == STEP_TUNNEL)
		dialogue_begin_tunnel(talk, obs);
	else if (step == STEP_OPENED && talk->next != NULL)
		dialogue_open_next(talk, obs);
	else if (step == STEP_DENIED && talk->next != NULL)
		dialogue_close_tunnel(talk, obs);
	else if (step == STEP_UNWRAPPED && dialogue_need_next(talk, obs) != NULL)
		while (talk->layer.unwrapped.left > 0)
			dialogue_bytes(talk->next, side, &talk->layer.unwrapped, obs);
}

/* The first protocol that does not say no decides, so the choice is the same for any split. */
static enum fit
choose_protocol(struct dialogue *talk, struct cursor first)
{
	for (const struct stream_protocol *const *each = talk->table + talk->tried; *each != NULL;
	     each++) {
		enum fit fit = (*each)->probe(&talk->layer, first);

		if (fit == FIT_NEED_MORE && first.left < PROBE_SIZE_MAX)
			return fit;
		if (fit != FIT_YES)
			continue;
		talk->tried = (uint8_t)(each - talk->table + 1);
		dialogue_start_parser(talk, *each);
		return fit;
	}
	return FIT_NO;
}

static bool route_bytes(struct dialogue *, enum side, struct cursor *, struct observer *);

/* For client bytes that this layer's preamble has been given already. */
static void
read_again(struct dialogue *talk, struct cursor bytes, struct observer *obs)
{
	while (bytes.left > 0 && talk->route[SIDE_CLIENT] != TO_NEXT)
		route_bytes(talk, SIDE_CLIENT, &bytes, obs);
	while (bytes.left > 0)
		dialogue_bytes(talk, SIDE_CLIENT, &bytes, obs);
}

/* Tries one more byte. The byte that settles a protocol is left for its parser. */
static void
probe(struct dialogue *talk, struct cursor *data, struct observer *obs)
{
	struct cursor earlier = cur_make(talk->start, talk->probed);
	enum fit fit;

	talk->unheard = REPLY_START_SIZE;
	talk->layer.on_loopback = obs->facts->ends.place == PLACE_LOOPBACK;
	talk->start[talk->probed] = data->at[0];
	fit = choose_protocol(talk, cur_make(talk->start, earlier.left + 1));
	talk->probed = fit == FIT_NEED_MORE ? talk->probed + 1 : 0;
	if (fit == FIT_YES)
		read_again(talk, earlier, obs);
	else
		cur_take_up_to(data, 1);
	if (fit == FIT_NO)
		become_opaque(talk, obs);
}

/* Mail and database protocols begin in the clear, and send their hello once the server agrees. */
static void
watch_turns(struct dialogue *talk, enum side side, uint8_t first)
{
	if (side == SIDE_SERVER) {
		talk->clients_turn = true;
	} else if (talk->clients_turn) {
		talk->clients_turn = false;
		talk->unheard = REPLY_START_SIZE;
		preamble_close(&talk->preamble);
		talk->preamble = (struct preamble){0};
		if (talk->turns == LATE_TURNS_MAX)
			return;
		talk->turns++;
		for (const struct stream_protocol *const *each = talk->table; *each != NULL; each++)
			if ((*each)->is_late_start != NULL && (*each)->late_byte == first)
				guess_again(talk, ENTRY_LATE);
	}
}

static void
skip_bytes(struct dialogue *talk, enum side side, struct cursor bytes, struct observer *obs)
{
	talk->layer.from[side].skip -= bytes.left;
	if (side == SIDE_CLIENT && talk->protocol != NULL && talk->protocol->skipped != NULL)
		talk->protocol->skipped(&talk->layer, bytes, obs);
}

/* Returns whether the values of the bytes mattered. */
static bool
route_bytes(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	uint64_t skip = talk->layer.from[side].skip;

	if (talk->opaque) {
		watch_turns(talk, side, data->at[0]);
	} else if (talk->protocol == NULL && side == SIDE_SERVER && talk->layer.greeting == 0) {
		talk->layer.greeting = data->at[0];
		obs->inspected = true;
	}
	/* Where the server speaks first, that starts no parser. */
	if (talk->route[side] == TO_NOWHERE || (talk->protocol == NULL && side == SIDE_SERVER)) {
		cur_take_up_to(data, data->left);
		return false;
	}
	if (skip > 0) {
		skip_bytes(talk, side, cur_take_up_to(data, (size_t)LESSER(skip, data->left)), obs);
		return false;
	}
	if (talk->protocol == NULL)
		probe(talk, data, obs);
	else
		parse(talk, side, data, obs);
	/* Ciphertext is evidence only beside its key. */
	obs->inspected |= !talk->layer.opening || obs->keep_keys;
	obs->held |= talk->layer.opening;
	return true;
}

/* The server is a witness: if it answers a message, it got one, read by us or not. */
static void
hear_reply(struct dialogue *talk, struct cursor taken, struct observer *obs)
{
	while (talk->unheard > 0 && cur_u8(&taken, &talk->reply[REPLY_START_SIZE - talk->unheard]))
		talk->unheard--;
	if (talk->unheard > 0 || (obs->facts->traits & TRAIT_BAD_MESSAGE))
		return;
	for (const struct stream_protocol *const *each = talk->table; *each != NULL; each++)
		if ((*each)->is_answer != NULL &&
		    !(*each == talk->protocol && dialogue_has_progress(talk, PROGRESS_BEGUN)) &&
		    (*each)->is_answer(cur_make(talk->reply, REPLY_START_SIZE)))
			observer_trait(obs, TRAIT_NAME_LOST);
}

static bool
take_bytes(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	struct cursor taken = *data;
	bool sealed = side == SIDE_CLIENT && talk->layer.sealed != OBSTACLE_NONE &&
	    (talk->route[side] == TO_NOWHERE || talk->layer.from[side].skip > 0);
	bool inspected = route_bytes(talk, side, data, obs);

	taken.left -= data->left;
	if (sealed)
		observer_sealed(obs, talk->layer.sealed, taken.left);
	if (side == SIDE_SERVER && talk->unheard > 0)
		hear_reply(talk, taken, obs);
	if (side == SIDE_SERVER || !preamble_is_open(&talk->preamble) || taken.left == 0)
		return inspected;
	obs->inspected |= talk->turns < LATE_TURNS_MAX;
	if ((obs->facts->traits & TRAIT_BAD_MESSAGE) ||
	    dialogue_has_progress(talk, PROGRESS_CERTAIN))
		preamble_close(&talk->preamble);
	else
		preamble_feed(&talk->preamble, talk->table, taken);
	return inspected;
}

static bool
has_late_start(const struct dialogue *talk)
{
	return talk->opaque && talk->preamble.found.size > 0;
}

/* It may prove to be no start, and hold another. */
static void
read_late_start(struct dialogue *talk, struct observer *obs)
{
	struct buffer found = talk->preamble.found;
	struct cursor rest = cur_make(found.data, found.size);
	bool is_framed = talk->turns > 0 && talk->preamble.searched > LATE_START_SIZE;

	if (talk->preamble.starts > PREAMBLE_STARTS_MAX) {
		observer_trait(obs, TRAIT_NAME_LOST);
		preamble_close(&talk->preamble);
		return;
	}
	talk->preamble.found = (struct buffer){0};
	guess_again(talk, is_framed ? ENTRY_FRAMED : ENTRY_LATE);
	read_again(talk, cur_take_up_to(&rest, LATE_START_SIZE), obs);
	while (rest.left > 0 && !has_late_start(talk) && talk->route[SIDE_CLIENT] != TO_NEXT)
		take_bytes(talk, SIDE_CLIENT, &rest, obs);
	if (has_late_start(talk))
		buffer_add(&talk->preamble.found, rest.at, rest.left);
	else
		read_again(talk, rest, obs);
	buffer_free(&found);
}

bool
dialogue_bytes(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	bool inspected;

	talk = current(talk, side);
	inspected = take_bytes(talk, side, data, obs) || has_late_start(talk);
	while (has_late_start(talk))
		read_late_start(talk, obs);
	return inspected;
}

/* Lost answers tie nothing and lost refusals refuse nothing: both err towards a leak. */
static void
take_hole(struct dialogue *talk, enum side side, uint64_t size, struct observer *obs)
{
	struct intake *intake = &talk->layer.from[side];

	if (side == SIDE_CLIENT) {
		talk->clients_turn = false;
		preamble_close(&talk->preamble);
	} else {
		talk->unheard = 0;
	}
	if (talk->route[side] == TO_NOWHERE || (talk->protocol == NULL && side != SIDE_CLIENT))
		return;
	if (size <= intake->skip) {
		skip_bytes(talk, side, cur_make(NULL, (size_t)size), obs);
		return;
	}
	talk->route[side] = TO_NOWHERE;
	if (side != SIDE_CLIENT)
		return;
	if (talk->protocol == NULL || talk->protocol->hole == NULL ||
	    talk->protocol->hole(&talk->layer, obs))
		observer_trait(obs, TRAIT_NAME_LOST);
	/* Half a line or message must not be read as the whole, here or where it was unwrapped to.
	 */
	intake->held.size = 0;
	if (talk->next != NULL)
		dialogue_hole(talk->next, side, UINT64_MAX, obs);
}

void
dialogue_hole(struct dialogue *talk, enum side side, uint64_t size, struct observer *obs)
{
	settle(current(talk, side), obs);
	talk = current(talk, side);
	take_hole(talk, side, size, obs);
	/* UINT64_MAX stands for all the rest, which a lower layer counts. */
	if (side == SIDE_CLIENT && talk->layer.sealed != OBSTACLE_NONE && size != UINT64_MAX)
		observer_sealed(obs, talk->layer.sealed, size);
}

uint64_t
dialogue_unwanted(struct dialogue *talk, enum side side)
{
	talk = current(talk, side);
	if (side == SIDE_SERVER
	        ? talk->unheard > 0
	        : talk->opaque && (talk->clients_turn || preamble_is_open(&talk->preamble)))
		return 0;
	return talk->route[side] == TO_NOWHERE ? UINT64_MAX : talk->layer.from[side].skip;
}

void
dialogue_overhear(struct dialogue *talk, struct cursor segment, struct observer *obs)
{
	if (segment.left < REPLY_START_SIZE || !dialogue_is_opaque(talk) ||
	    (obs->facts->traits & TRAIT_BAD_MESSAGE))
		return;
	for (const struct stream_protocol *const *each = talk->table; *each != NULL; each++)
		if ((*each)->is_late_start != NULL && (*each)->is_answer(segment))
			observer_trait(obs, TRAIT_NAME_LOST);
}

void
dialogue_retry(struct dialogue *talk, struct observer *obs)
{
	settle(talk, obs);
	if (talk->opaque || dialogue_has_progress(talk, PROGRESS_STRAY_BYTE))
		guess_again(talk, ENTRY_OWN);
}

bool
dialogue_is_reading(struct dialogue *talk)
{
	return current(talk, SIDE_CLIENT)->route[SIDE_CLIENT] == TO_PARSER;
}

bool
dialogue_is_opaque(struct dialogue *talk)
{
	return current(talk, SIDE_CLIENT)->opaque;
}

bool
dialogue_reads_server(struct dialogue *talk)
{
	return current(talk, SIDE_SERVER)->protocol != NULL;
}

bool
dialogue_is_mid_message(const struct dialogue *talk)
{
	for (; talk != NULL; talk = talk->next) {
		const struct intake *intake = &talk->layer.from[SIDE_CLIENT];

		if (talk->route[SIDE_CLIENT] == TO_PARSER &&
		    (intake->held.size > 0 || intake->skip > 0 ||
		        dialogue_has_progress(talk, PROGRESS_MID_MESSAGE)))
			return true;
	}
	return false;
}

void
dialogue_resume(struct dialogue *talk, struct observer *obs)
{
	bool was_decrypted = obs->decrypted;

	for (; talk != NULL; talk = talk->next)
		if (talk->protocol != NULL && talk->protocol->resume != NULL) {
			obs->decrypted = talk->layer.decrypted;
			talk->protocol->resume(&talk->layer, obs);
		}
	obs->decrypted = was_decrypted;
}

void
dialogue_finish(struct dialogue *talk, bool closed, struct observer *obs)
{
	for (; talk != NULL; talk = talk->next) {
		settle(talk, obs);
		if (talk->route[SIDE_CLIENT] == TO_PARSER)
			dialogue_finish_parser(talk, closed, obs);
	}
}

size_t
dialogue_footprint(const struct dialogue *talk)
{
	size_t size = 0;

	for (; talk != NULL; talk = talk->next) {
		size += sizeof *talk + talk->preamble.found.capacity;
		if (talk->protocol == NULL)
			continue;
		size += talk->protocol->state_size + talk->layer.from[SIDE_CLIENT].held.capacity +
		    talk->layer.from[SIDE_SERVER].held.capacity;
		if (talk->protocol->footprint != NULL)
			size += talk->protocol->footprint(talk->layer.state);
	}
	return size;
}

void
dialogue_free(struct dialogue *talk)
{
	for (struct dialogue *next; talk != NULL; talk = next) {
		next = talk->next;
		drop_parser(talk);
		preamble_close(&talk->preamble);
		free(talk);
	}
}
