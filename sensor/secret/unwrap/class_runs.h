/* Goes through the runs of a class in some bytes. Mapping them all costs less than finding each. */
#ifndef SENSOR_SECRET_UNWRAP_CLASS_RUNS_H
#define SENSOR_SECRET_UNWRAP_CLASS_RUNS_H

#include "sensor/secret/unwrap/byte_class.h"

struct class_runs {
	const struct byte_class *class;
	struct cursor bytes;
	unsigned least;
	size_t from, to; /* the places that `starts` has */
	bool has_any;
	uint64_t starts[CLASS_PART_BLOCKS];
};

/* Leaves `starts` alone, since most searches are short. */
static inline void
class_runs_begin(
    struct class_runs *runs, const struct byte_class *class, struct cursor bytes, unsigned least)
{
	runs->class = class;
	runs->bytes = bytes;
	runs->least = least;
	runs->from = runs->to = 0;
}

/* As class_find_run. */
size_t class_runs_find(struct class_runs *runs, size_t at);
/* The end of the run that was found at `start`. */
size_t class_runs_end(struct class_runs *runs, size_t start);

#endif
