/* The zones under in-addr.arpa and ip6.arpa that lie on the way to an address's PTR name. */
#ifndef CLASSIFY_JUDGE_REVERSE_ZONES_H
#define CLASSIFY_JUDGE_REVERSE_ZONES_H

#include "sensor/base/addr.h"
#include "sensor/base/map.h"

/* Further zones are not noted, so that a query for their keys is a leak. */
enum { REVERSE_ZONES_MAX = 1000000 };

/* The network that a name stands for. It is one address for a PTR name. */
bool reverse_zone_parse(const char *name, struct prefix *out);

/*
 * Notes the zones that hold all of `prefix`, as it is and as NAT64 shows it. `zones` starts zeroed,
 * and frames must not fall.
 */
void reverse_zones_add(struct map *zones, const struct prefix *prefix, uint64_t frame);
/* Whether the zone was noted before `frame`. */
bool reverse_zones_have(const struct map *zones, const struct prefix *zone, uint64_t frame);

#endif
