#include "classify/judge/reverse_zones.h"

#include <stdlib.h>
#include <string.h>

static unsigned
label_bits(const struct addr *addr)
{
	return addr->family == ADDR_V6 ? 4 : 8;
}

/* A hex digit, or a decimal byte without leading zeros; else -1. */
static int
label_value(const char *label, size_t size, bool v6)
{
	long value;

	if (size == 0 || size > (v6 ? 1 : 3) || (size > 1 && *label == '0') ||
	    strspn(label, v6 ? "0123456789abcdef" : "0123456789") != size)
		return -1;
	value = strtol(label, NULL, v6 ? 16 : 10);
	return value <= UINT8_MAX ? (int)value : -1;
}

/* RFC 1035 section 3.5 and RFC 3596 section 2.5: the address's parts, last first. */
bool
reverse_zone_parse(const char *name, struct prefix *out)
{
	size_t size = strlen(name);
	bool v6 = strcmp(name + size - LESSER(size, strlen("ip6.arpa")), "ip6.arpa") == 0;
	const char *top = v6 ? "ip6.arpa" : "in-addr.arpa";
	const char *next = name + size - LESSER(size, strlen(top));

	*out = (struct prefix){.addr.family = v6 ? ADDR_V6 : ADDR_V4};
	if (strcmp(next, top) != 0)
		return false;
	while (next > name) {
		const char *dot = --next;
		int value;

		while (next > name && next[-1] != '.')
			next--;
		if (*dot != '.' || out->bits == addr_size(out->addr.family) * 8 ||
		    (value = label_value(next, (size_t)(dot - next), v6)) < 0)
			return false;
		out->addr.bytes[out->bits / 8] |=
		    (uint8_t)(v6 && out->bits % 8 == 0 ? value << 4 : value);
		out->bits = (uint8_t)(out->bits + label_bits(&out->addr));
	}
	return true;
}

static void
add_zones(struct map *zones, const struct prefix *prefix, uint64_t frame)
{
	unsigned step = label_bits(&prefix->addr);
	bool added = true;

	zones->value_size = sizeof frame;
	for (unsigned bits = prefix->bits / step * step;
	     added && bits > 0 && zones->count < REVERSE_ZONES_MAX; bits -= step) {
		struct prefix zone = prefix_of(&prefix->addr, bits);
		uint64_t *since = map_add(zones, &zone, sizeof zone, &added);

		if (added)
			*since = frame;
	}
}

void
reverse_zones_add(struct map *zones, const struct prefix *prefix, uint64_t frame)
{
	struct addr mapped = addr_through_nat64(&prefix->addr);
	struct prefix translated = prefix_of(&mapped, NAT64_BYTES * 8U + prefix->bits);

	add_zones(zones, prefix, frame);
	if (prefix->addr.family == ADDR_V4 && addr_behind_nat64(&mapped).family == ADDR_V4)
		add_zones(zones, &translated, frame);
}

bool
reverse_zones_have(const struct map *zones, const struct prefix *zone, uint64_t frame)
{
	const uint64_t *since = map_find(zones, zone, sizeof *zone);

	return since != NULL && *since < frame;
}
