/* The insides of dialogue.h. An inner layer is read as any other, so the two files call each other.
 */
#ifndef SENSOR_PROTO_DIALOGUE_STACK_H
#define SENSOR_PROTO_DIALOGUE_STACK_H

#include "sensor/proto/dialogue.h"
#include "sensor/proto/preamble.h"

/* Where one side's bytes go. */
enum route { TO_PARSER, TO_NEXT, TO_NOWHERE };

struct dialogue {
	enum route route[2];
	bool opaque;       /* no protocol fits */
	bool clients_turn; /* it is opaque, and the server spoke last */
	uint8_t turns, depth;
	uint8_t tried; /* so many of the table's protocols have had their chance */
	uint8_t unheard, reply[REPLY_START_SIZE]; /* `unheard` of its bytes are yet to come */
	uint8_t probed, start[PROBE_SIZE_MAX];    /* `probed` bytes have not settled the protocol */
	struct preamble preamble;
	const struct stream_protocol *const *table, *protocol;
	struct dialogue *next;
	size_t first_name;
	struct layer layer;
};

/* dialogue.c */
bool dialogue_has_progress(const struct dialogue *talk, enum progress progress);
void dialogue_start_parser(struct dialogue *talk, const struct stream_protocol *protocol);
void dialogue_finish_parser(struct dialogue *talk, bool closed, struct observer *obs);

/* dialogue_stack.c */
struct dialogue *dialogue_need_next(struct dialogue *talk, struct observer *obs);
void dialogue_begin_tunnel(struct dialogue *talk, struct observer *obs);
void dialogue_open_next(struct dialogue *talk, struct observer *obs);
void dialogue_hand_over(struct dialogue *talk, enum side side, struct observer *obs);
void dialogue_close_tunnel(struct dialogue *talk, struct observer *obs);

#endif
