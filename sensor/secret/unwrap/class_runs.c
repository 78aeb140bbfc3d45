#include "sensor/secret/unwrap/class_runs.h"

enum { BLOCK = CLASS_BLOCK };

/* The first place from `at` on where a run begins, or with `flip` where none does; or SIZE_MAX. */
static inline __attribute__((always_inline)) size_t
next_place(struct class_runs *runs, size_t at, uint64_t flip)
{
	for (; at + runs->least <= runs->bytes.left; at = runs->to) {
		size_t block, place;
		uint64_t bits;

		if (at < runs->from || at >= runs->to) {
			struct cursor part = cur_make(
			    runs->bytes.at + at, LESSER(runs->bytes.left - at, CLASS_PART_MAX));

			runs->from = at;
			runs->to = at + part.left + 1 - runs->least;
			runs->has_any =
			    class_searches->map_runs(runs->class, part, runs->least, runs->starts);
		}
		if (!runs->has_any && flip == 0)
			continue;
		block = (at - runs->from) / BLOCK;
		bits = (runs->starts[block] ^ flip) & UINT64_MAX << (at - runs->from) % BLOCK;
		while (bits == 0 && ++block * BLOCK < runs->to - runs->from)
			bits = runs->starts[block] ^ flip;
		if (bits != 0 &&
		    (place = runs->from + block * BLOCK + (size_t)__builtin_ctzll(bits)) < runs->to)
			return place;
	}
	return SIZE_MAX;
}

size_t
class_runs_find(struct class_runs *runs, size_t at)
{
	size_t start = next_place(runs, at, 0);

	return LESSER(start, runs->bytes.left);
}

size_t
class_runs_end(struct class_runs *runs, size_t start)
{
	size_t too_late = next_place(runs, start, UINT64_MAX);

	return too_late != SIZE_MAX ? too_late + runs->least - 1 : runs->bytes.left;
}
