/*
 * Puts one direction of a byte stream back in order, for TCP and for QUIC's CRYPTO frames. The
 * sender is hostile: bytes that a parser read are remembered, so that a retransmission which
 * disagrees with them is noticed. A zeroed stream starts at offset 0.
 */
#ifndef SENSOR_PROTO_REASSEMBLY_H
#define SENSOR_PROTO_REASSEMBLY_H

#include "sensor/base/buffer.h"
#include "sensor/base/cursor.h"

/* Past either bound on what waits behind a hole, the hole is given up. */
#define STREAM_WAITING_BYTES_MAX (4 * MIB)
enum { STREAM_WAITING_PIECES_MAX = 8192 };
#define STREAM_HISTORY_MAX (64 * KIB)
/* Linux has no more than this in flight, unless it is told to. */
#define STREAM_IN_FLIGHT_MAX (4 * MIB)

struct stream_reader {
	void *context;
	/* Consumes some of the bytes, and returns whether their values mattered. */
	bool (*bytes)(void *context, struct cursor *data);
	/* These many bytes will never come. */
	void (*hole)(void *context, uint64_t size);
	/* How many of the next bytes need not be waited for. NULL if all must. */
	uint64_t (*unwanted)(void *context);
};

struct stream_history {
	struct stream_record *oldest, *before_newest, *newest;
	size_t size, limit, footprint;
};

struct stream {
	int64_t next;         /* all before this has been delivered or given up */
	int64_t acknowledged; /* set by the owner: the receiver has all before this */
	bool keeps_flight;    /* set by the owner: the history grows to hold what is in flight */
	bool conflict;        /* two versions of inspected bytes differed */
	bool unchecked;       /* a retransmission came that could no longer be compared */
	bool stale;           /* the same, of bytes that the receiver had already */
	bool overflowed; /* a hole was given up, because too much waited; the owner clears it */

	struct stream_piece *waiting, *last_waiting;
	size_t waiting_bytes, waiting_pieces;
	struct stream_history history;
	int64_t forgotten;
};

/* `missing` more bytes followed `data` on the wire, and were not captured. */
void stream_add(struct stream *stream, int64_t offset, struct cursor data, uint32_t missing,
    const struct stream_reader *reader);
/* Gives up every hole, up to `end` at least. */
void stream_flush(struct stream *stream, int64_t end, const struct stream_reader *reader);
/* Frees the history. */
void stream_forget(struct stream *stream);
size_t stream_footprint(const struct stream *stream);
void stream_free(struct stream *stream);

#endif
