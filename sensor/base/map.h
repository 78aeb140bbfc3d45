/*
 * A hash map from byte strings to values of one size, with a keyed hash. Values start zeroed and
 * never move. A zeroed map is an empty set; its owner bounds `count`.
 */
#ifndef SENSOR_BASE_MAP_H
#define SENSOR_BASE_MAP_H

#include "sensor/base/common.h"

struct map {
	size_t value_size, count, bucket_count;
	struct map_entry **buckets;
};

#define MAP_OF(type) ((struct map){.value_size = sizeof(type)})

/* The key's value, or NULL. */
void *map_find(const struct map *map, const void *key, size_t key_size);
/* The key's value, made if it was missing. `added` may be NULL. */
void *map_add(struct map *map, const void *key, size_t key_size, bool *added);
void map_remove(struct map *map, const void *key, size_t key_size);
/* The map's own copy of a value's key, with a NUL behind it. */
const char *map_key(const struct map *map, const void *value);
/* Calls `release`, unless it is NULL, on each value, and leaves the map empty and usable. */
void map_free(struct map *map, void (*release)(void *value));

#endif
