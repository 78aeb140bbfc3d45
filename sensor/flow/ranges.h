/* Which offsets of a stream have been sent, so that retransmitted bytes count once. */
#ifndef SENSOR_FLOW_RANGES_H
#define SENSOR_FLOW_RANGES_H

#include "sensor/base/common.h"

/* Past this many separate ranges, new bytes still count, but may count again. */
enum { RANGES_MAX = 8192 };

/* A zeroed one is empty. */
struct ranges {
	struct range *list;
	size_t count, capacity;
};

/* Adds [from, to) and returns how many of those offsets are new. */
uint64_t ranges_add(struct ranges *ranges, int64_t from, int64_t to);
/* How many offsets in [from, to) were never added. */
uint64_t ranges_missing(const struct ranges *ranges, int64_t from, int64_t to);
size_t ranges_footprint(const struct ranges *ranges);
void ranges_free(struct ranges *ranges);

#endif
