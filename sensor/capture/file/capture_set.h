/* The captures of one run. They can be read any number of times, and hold few descriptors. */
#ifndef SENSOR_CAPTURE_FILE_CAPTURE_SET_H
#define SENSOR_CAPTURE_FILE_CAPTURE_SET_H

#include "sensor/capture/file/capture.h"

struct capture_file {
	const char *name; /* for messages, and the path where `origin` holds nothing */
	bool by_path;
	struct byte_origin origin;
	uint64_t size;              /* as stored */
	int64_t first_time;         /* of its first frame, or -1 if it has none */
	bool is_empty_wire_capture; /* it has no frame, and an interface that is not pflog */
	size_t given_at;
};

/* A zeroed set is empty. */
struct capture_set {
	struct capture_file *files; /* by first_time, and then as given */
	size_t count;
	uint64_t size;
};

/*
 * Opens each path in turn and reads it up to its first frame. "-" is standard input. What cannot
 * be read twice, such as a pipe, is first copied to an unlinked file in TMPDIR. The paths must
 * outlast the set, which must be freed after a failure too.
 */
int capture_set_open(struct capture_set *set, char *const paths[], size_t count, struct error *err);
/* The same for one capture in memory, which must outlast the set. */
int capture_set_of_memory(struct capture_set *set, struct cursor bytes, struct error *err);
void capture_set_free(struct capture_set *set);

/* One pass over one file, as capture_open begins it. */
struct capture *capture_file_open(
    const struct capture_file *file, const struct source_sink *listener, struct error *err);

#endif
