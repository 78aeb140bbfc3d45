/* The targets that take whole frames. */
#include "sensor/base/timestamp.h"
#include "sensor/capture/file/interleave.h"
#include "sensor/capture/file/placer.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/targets.h"

static bool
keep_going(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	REQUIRE(done <= total);
	return true;
}

static void
on_inferred(void *context, const struct locals *locals)
{
	(void)context;
	REQUIRE(locals->count > 0);
}

static void
on_gap(void *context, const char *kind, uint64_t count, const char *detail)
{
	(void)context;
	(void)count;
	REQUIRE(*kind != '\0' && *detail != '\0');
}

static void
read_set(const struct capture_set *set, struct placer *placer)
{
	struct interleave *pass = interleave_new(set, NULL);
	const struct capture_record *record;
	struct error err;
	struct rig rig;

	rig_start(&rig, false);
	while (interleave_next(pass, &record, &err) > 0) {
		struct packet packet;
		enum passage passage;

		packet_decode(&record->frame, &packet);
		if (placer_decide(placer, record, &packet, &passage, &err) < 0)
			break;
		rig_feed(&rig, &record->frame, passage);
	}
	placer_finish(placer);
	rig_finish(&rig);
	buffer_free(&rig.transcript);
	interleave_free(pass);
}

static uint64_t
count_from_memory(struct cursor input, bool in_pieces)
{
	struct byte_origin origin = {.fd = -1, .memory = input};
	struct cursor come = cur_make(input.at, 0);
	struct capture_record record;
	struct error err;
	struct capture *capture = capture_open("input", origin, NULL, &err);
	uint64_t total = 0;
	int status = 0;

	while (capture != NULL && !in_pieces && capture_next(capture, &record, &err) > 0)
		total += 1 + record.frame.captured;
	while (capture != NULL && in_pieces && status >= 0 && (status > 0 || input.left > 0)) {
		come.left += status == 0 ? cur_take_up_to(&input, 7 + come.left).left : 0;
		if ((status = capture_take(capture, &come, &record, &err)) > 0)
			total += 1 + record.frame.captured;
	}
	capture_close(capture);
	return total;
}

void
fuzz_capture(struct cursor input)
{
	static const struct placer_listener listener = {NULL, keep_going, on_inferred, on_gap};
	static const struct prefix local = {{ADDR_V4, {192, 0, 2, 10}}, 32};
	struct capture_set set = {0};
	struct error err;

	for (size_t locals = 0;
	     locals <= 1 && (locals > 0 || capture_set_of_memory(&set, input, &err) == 0);
	     locals++) {
		struct placer *placer = placer_new(&set, &local, locals, &listener, &err);

		if (placer != NULL) {
			read_set(&set, placer);
			placer_free(placer);
		}
	}
	capture_set_free(&set);
	/* A pipe gives the records that a file does. */
	if (!byte_supply_is_gzip(input))
		REQUIRE(count_from_memory(input, true) == count_from_memory(input, false));
}

/* Each frame is: link type, passage, a pause, bytes not captured, and its bytes behind a length. */
void
fuzz_frames(struct cursor input)
{
	struct frame frame = {.time = SECOND};
	uint8_t live = 0, passage, pause, missing;
	struct cursor bytes;
	struct rig rig;

	rig_start(&rig, cur_u8(&input, &live) && (live & 1));
	while (cur_u16(&input, &frame.link_type) && cur_u8(&input, &passage) &&
	    cur_u8(&input, &pause) && cur_u8(&input, &missing) && cur_vector(&input, 2, &bytes)) {
		frame.time +=
		    (int64_t)(int8_t)pause * (int8_t)pause * (int8_t)pause * 10 * MILLISECOND;
		frame.data = bytes.at;
		frame.captured = (uint32_t)bytes.left;
		frame.length = frame.captured + missing;
		rig_feed(&rig, &frame, (enum passage)((passage & 0x0f) % (PASSAGE_UNKNOWN + 1)));
		if (live & 1)
			pipeline_tick(rig.pipeline, frame.time);
		if ((live & 1) && passage >> 4 != 0)
			pipeline_set_period(rig.pipeline, (passage >> 4) - 1U);
	}
	rig_finish(&rig);
	buffer_free(&rig.transcript);
}
