#include "sensor/capture/file/interleave.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/capture/file/format.h"

struct lane {
	struct capture *capture;
	uint32_t file;
	struct capture_record head; /* its next record */
};

struct interleave {
	const struct capture_set *set;
	const struct source_sink *listener;
	size_t next_file, lane_count;
	struct lane *handed_out; /* the lane whose head the caller holds, or NULL */
	uint64_t finished_size;
	bool overfull;
	struct lane lanes[INTERLEAVE_OPEN_MAX]; /* in the set's order, which settles ties */
};

/* Reads the lane's next head, or removes the lane at its file's end. */
static int
advance(struct interleave *pass, struct lane *lane, struct error *err)
{
	int got = capture_next(lane->capture, &lane->head, err);

	lane->head.file = lane->file;
	if (got != 0)
		return got;
	pass->finished_size += pass->set->files[lane->file].size;
	capture_close(lane->capture);
	pass->lane_count--;
	memmove(lane, lane + 1, (size_t)(pass->lanes + pass->lane_count - lane) * sizeof *lane);
	return 0;
}

static struct lane *
earliest_lane(struct interleave *pass)
{
	struct lane *earliest = pass->lane_count > 0 ? pass->lanes : NULL;

	for (size_t i = 1; i < pass->lane_count; i++)
		if (pass->lanes[i].head.frame.time < earliest->head.frame.time)
			earliest = &pass->lanes[i];
	return earliest;
}

static bool
next_file_is_due(struct interleave *pass, const struct lane *earliest)
{
	if (pass->next_file == pass->set->count ||
	    (earliest != NULL &&
	        pass->set->files[pass->next_file].first_time >= earliest->head.frame.time))
		return false;
	if (pass->lane_count < INTERLEAVE_OPEN_MAX)
		return true;
	if (!pass->overfull && pass->listener != NULL)
		pass->listener->gap(pass->listener->context, "file-order", 1,
		    "over 100 files overlap in time, so frames were read out of order; "
		    "join the files with mergecap first");
	pass->overfull = true;
	return false;
}

static RARE int
open_next_file(struct interleave *pass, struct error *err)
{
	struct lane *lane = &pass->lanes[pass->lane_count];

	lane->file = (uint32_t)pass->next_file++;
	lane->capture = capture_file_open(&pass->set->files[lane->file], pass->listener, err);
	if (lane->capture == NULL)
		return -1;
	pass->lane_count++;
	return advance(pass, lane, err);
}

struct interleave *
interleave_new(const struct capture_set *set, const struct source_sink *listener)
{
	struct interleave *pass = mem_zeroed(1, sizeof *pass);

	pass->set = set;
	pass->listener = listener;
	return pass;
}

FLATTEN int
interleave_next(struct interleave *pass, const struct capture_record **out, struct error *err)
{
	if (pass->handed_out != NULL && advance(pass, pass->handed_out, err) < 0)
		return -1;
	while (next_file_is_due(pass, pass->handed_out = earliest_lane(pass)))
		if (open_next_file(pass, err) < 0)
			return -1;
	if (pass->handed_out == NULL)
		return 0;
	*out = &pass->handed_out->head;
	return 1;
}

uint64_t
interleave_progress(const struct interleave *pass)
{
	uint64_t done = pass->finished_size;

	for (size_t i = 0; i < pass->lane_count; i++)
		done += pass->lanes[i].capture->input.supply.stored_read;
	return done;
}

void
interleave_free(struct interleave *pass)
{
	for (size_t i = 0; i < pass->lane_count; i++)
		capture_close(pass->lanes[i].capture);
	free(pass);
}
