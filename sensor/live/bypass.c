#include "sensor/live/bypass.h"

#include <stdlib.h>

#include "sensor/base/timestamp.h"

enum { LINE_SIZE = 512, SENT_PACKETS_COLUMN = 10 };
/* In one sample, firmware may send this many frames of its own, such as LLDP. */
enum { HARDWARE_TOLERANCE = 2 };
/* The default length of a tap device's queue, which is twice a tun device's. */
enum { UNREAD_FRAMES_MAX = 1000 };

/*
 * Netlink has the same counts, but behind a lock that can be held for longer than the ring lasts.
 */
void
bypass_sample(struct interfaces *host, FILE *counters)
{
	struct map counts = MAP_OF(uint64_t);
	char line[LINE_SIZE];

	rewind(counters);
	while (fgets(line, sizeof line, counters) != NULL) {
		char *name = line + strspn(line, " "), *at = strchr(name, ':');
		uint64_t *count;

		if (at == NULL)
			continue;
		count = map_add(&counts, name, (size_t)(at++ - name), NULL);
		for (int column = 0; column < SENT_PACKETS_COLUMN; column++)
			*count = strtoull(at, &at, 10);
	}
	for (size_t i = 0; i < host->count; i++) {
		struct device *device = host->devices[i];
		const uint64_t *count =
		    map_find(&counts, device->state.name, strlen(device->state.name));

		if (count != NULL && device->gone_at == 0) {
			device->sent.sample = *count;
			device->sent.sampled = true;
		}
	}
	map_free(&counts, NULL);
}

uint64_t
bypass_settle(struct device *device, int64_t now)
{
	struct sent_tally *sent = &device->sent;
	uint64_t counted, missed;

	if (!sent->sampled)
		return 0;
	/* A driver may start its counter again when the link is reset. */
	counted = sent->sample > sent->counter ? sent->sample - sent->counter : 0;
	/* If it was busy as the capture began, earlier frames may be waiting to be read. */
	if (bypass_counts_when_read(device) && !sent->settled && sent->counter > 0 && counted > 0)
		sent->credit += UNREAD_FRAMES_MAX;
	missed = counted > sent->credit ? counted - sent->credit : 0;
	sent->credit -= counted - missed;
	sent->counter = sent->sample;
	sent->sampled = false;
	sent->settled = true;
	if (bypass_counts_when_read(device))
		return missed;
	if (bypass_is_exact(device)) {
		/* Credit is for frames on their way to the counter. An idle link has none. */
		if (sent->busy)
			sent->busy_at = now;
		else if (now - sent->busy_at >= SECOND)
			sent->credit = 0;
		sent->busy = false;
		return missed;
	}
	if (sent->trusted_from == 0)
		sent->trusted_from = now + BYPASS_SETTLING_SECONDS * SECOND;
	return now < sent->trusted_from || missed <= HARDWARE_TOLERANCE ? 0 : missed;
}
