/*
 * Keeps the kernel's reports flowing: a thread of its own empties the socket into an inbox, so that
 * a busy capture loop neither loses reports nor, with NFQUEUE, holds up packets.
 */
#ifndef SENSOR_TAP_READER_H
#define SENSOR_TAP_READER_H

#include "sensor/base/error.h"
#include "sensor/tap/sighting.h"

struct reader_progress {
	int64_t complete; /* every report up to this monotonic time was delivered, or lost */
	uint64_t lost;    /* since the last call */
	bool unsure;      /* reports may be missing before, among or just after those delivered */
};

/* Needs CAP_NET_ADMIN, and with `queue` goes on needing it. */
struct reader *reader_open(bool queue, bool guests, struct error *err);
int reader_start(struct reader *reader, struct error *err);
/* Readable while the inbox is filling up. */
int reader_descriptor(const struct reader *reader);
/* Delivers what the kernel has reported so far, in order. */
struct reader_progress reader_take(struct reader *reader,
    void (*deliver)(void *context, const struct sighting *sighting), void *context);
/* Takes NULL. */
void reader_close(struct reader *reader);

#endif
