/*
 * Reads one pcap or pcapng capture, plain or gzip. Damage ends the file as a gap and keeps what
 * came before; what is no capture at all, or holds an unknown link type, is an error.
 */
#ifndef SENSOR_CAPTURE_FILE_CAPTURE_H
#define SENSOR_CAPTURE_FILE_CAPTURE_H

#include "sensor/capture/file/byte_stream.h"
#include "sensor/capture/source.h"

#define CAPTURE_RECORD_MAX (4 * MIB)

/* A frame, and what else its file says about it. */
struct capture_record {
	struct frame frame;
	uint32_t file;      /* its index in an interleaved set; otherwise 0 */
	uint32_t interface; /* its number within the file, counted across sections */
	bool marked;        /* pcapng_writer wrote it, with `passage` */
	enum passage passage;
};

/* `name` is for messages, and `listener` for gaps and drops, or NULL. Both must outlast it. */
struct capture *capture_open(const char *name, struct byte_origin origin,
    const struct source_sink *listener, struct error *err);
/* Returns 1 with a record that lasts until the next call, 0 at the end, or -1. */
int capture_next(struct capture *capture, struct capture_record *out, struct error *err);
/*
 * Instead of capture_next, for a capture that is still being written and is not gzip: takes the
 * next record out of `bytes`. Returns 1, 0 if more bytes are needed, or -1 if it is damaged.
 */
int capture_take(
    struct capture *capture, struct cursor *bytes, struct capture_record *out, struct error *err);
void capture_close(struct capture *capture);

/* Whether these are the first bytes of a pcap or pcapng capture that is not gzip. */
bool capture_begins(struct cursor bytes);
/* Fails, naming the cause, unless a file that begins with these four bytes may be a capture. */
int capture_check_start(const char *name, struct cursor start, struct error *err);

#endif
