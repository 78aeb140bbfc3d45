#include "sensor/flow/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "sensor/base/memory.h"

/* Kept in order, with room between any two. */
struct range {
	int64_t from, to;
};

uint64_t
ranges_missing(const struct ranges *ranges, int64_t from, int64_t to)
{
	int64_t missing = GREATER(to - from, 0);

	for (size_t i = ranges->count; i-- > 0 && ranges->list[i].to > from;)
		missing -= GREATER(
		    LESSER(to, ranges->list[i].to) - GREATER(from, ranges->list[i].from), 0);
	return (uint64_t)missing;
}

uint64_t
ranges_add(struct ranges *ranges, int64_t from, int64_t to)
{
	uint64_t added = ranges_missing(ranges, from, to);
	size_t end = ranges->count, first;

	while (end > 0 && ranges->list[end - 1].from > to)
		end--;
	for (first = end; first > 0 && ranges->list[first - 1].to >= from; first--) {
		from = LESSER(from, ranges->list[first - 1].from);
		to = GREATER(to, ranges->list[first - 1].to);
	}
	if (first == end && ranges->count == RANGES_MAX)
		return added;
	if (first == end && ranges->count == ranges->capacity) {
		ranges->capacity = GREATER(ranges->capacity * 2, 1);
		ranges->list = mem_resize(ranges->list, ranges->capacity, sizeof *ranges->list);
	}
	if (end < ranges->count)
		memmove(ranges->list + first + 1, ranges->list + end,
		    (ranges->count - end) * sizeof *ranges->list);
	ranges->count = ranges->count - (end - first) + 1;
	ranges->list[first] = (struct range){from, to};
	return added;
}

size_t
ranges_footprint(const struct ranges *ranges)
{
	return ranges->capacity * sizeof *ranges->list;
}

void
ranges_free(struct ranges *ranges)
{
	free(ranges->list);
}
