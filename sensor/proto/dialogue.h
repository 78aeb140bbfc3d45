/*
 * One TCP conversation, in order, as a stack of layers. Each layer's protocol is picked from one
 * table by the client's first bytes, and may hand bytes to a further layer.
 */
#ifndef SENSOR_PROTO_DIALOGUE_H
#define SENSOR_PROTO_DIALOGUE_H

#include "sensor/proto/protocol.h"

/* The layers below the first. A deeper one is not read, and counts as a lost name. */
enum { LAYER_DEPTH_MAX = 4 };
/*
 * Any turn of the client's in an unknown protocol may begin a known one, as in STARTTLS. For so
 * many of them, the first byte is reason enough to try, and their packets are kept as evidence.
 */
enum { LATE_TURNS_MAX = 8 };

/* `table` ends in NULL, and outlasts the dialogue. */
struct dialogue *dialogue_new(const struct stream_protocol *const *table, uint16_t port);
/* For a tunnel that is one of many in a layer, whose parser owns it. NULL if it lies too deep. */
struct dialogue *dialogue_branch(struct layer *layer, uint16_t port);
/* These three are a stream_reader's, for one side. */
bool dialogue_bytes(
    struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs);
void dialogue_hole(struct dialogue *talk, enum side side, uint64_t size, struct observer *obs);
uint64_t dialogue_unwanted(struct dialogue *talk, enum side side);
/* Whether a parser follows the client's bytes, and whether it is then inside a message. */
bool dialogue_is_reading(struct dialogue *talk);
/* Whether no protocol fits them. */
bool dialogue_is_opaque(struct dialogue *talk);
/* Whether the server's next bytes have a parser. Those of a greeting have none. */
bool dialogue_reads_server(struct dialogue *talk);
bool dialogue_is_mid_message(const struct dialogue *talk);
/* For a connection joined midway: if nothing was recognised so far, tries again from here. */
void dialogue_retry(struct dialogue *talk, struct observer *obs);
/* For the start of each of the server's segments, where it may answer a hello that went unread. */
void dialogue_overhear(struct dialogue *talk, struct cursor segment, struct observer *obs);
/* Tries again what waits for a key. */
void dialogue_resume(struct dialogue *talk, struct observer *obs);
/* `closed` says that the connection ended, and not only the observation of it. */
void dialogue_finish(struct dialogue *talk, bool closed, struct observer *obs);
size_t dialogue_footprint(const struct dialogue *talk);
void dialogue_free(struct dialogue *talk);

#endif
