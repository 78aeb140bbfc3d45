#include "sensor/capture/file/capture_set.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sensor/base/memory.h"
#include "sensor/capture/file/format.h"

#define SPOOL_CHUNK (64 * KIB)

static int
open_path(const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd >= 0 ? fd : error_set(err, "%s: %s", path, strerror(errno));
}

/* Reads until `size` bytes are in or the input ends. Returns the count, or -1. */
static ssize_t
read_at_least(int fd, uint8_t *chunk, size_t size)
{
	size_t held = 0;

	while (held < size) {
		ssize_t got = read(fd, chunk + held, SPOOL_CHUNK - held);

		if (got == 0)
			break;
		if (got > 0)
			held += (size_t)got;
		else if (errno != EINTR)
			return -1;
	}
	return (ssize_t)held;
}

static bool
write_all(int fd, struct cursor bytes)
{
	while (bytes.left > 0) {
		ssize_t put = write(fd, bytes.at, bytes.left);

		if (put >= 0 ? !cur_skip(&bytes, (size_t)put) : errno != EINTR)
			return false;
	}
	return true;
}

static int
open_unlinked(const char *folder)
{
	char *path = mem_printf("%s/egress-sensor.XXXXXX", folder);
	int fd = mkstemp(path), cause = errno;

	if (fd >= 0)
		unlink(path);
	free(path);
	errno = cause;
	return fd;
}

/* The start is checked first, so that an endless stream of something else fills no disk. */
static int
spool(struct capture_file *file, int input, struct error *err)
{
	const char *folder = getenv("TMPDIR");
	uint8_t chunk[SPOOL_CHUNK];
	ssize_t got = read_at_least(input, chunk, 4);
	bool written;

	if (got >= 0 && capture_check_start(file->name, cur_make(chunk, (size_t)got), err) < 0)
		return -1;
	if (folder == NULL || *folder == '\0')
		folder = "/tmp";
	written = got < 0 || (file->origin.fd = open_unlinked(folder)) >= 0;
	while (got > 0 && written &&
	    (written = write_all(file->origin.fd, cur_make(chunk, (size_t)got)))) {
		file->size += (size_t)got;
		got = read_at_least(input, chunk, 1);
	}
	if (!written)
		return error_set(err,
		    "%s: keeping a copy in %s: %s; set TMPDIR to a folder with room", file->name,
		    folder, strerror(errno));
	return got < 0 ? error_set(err, "%s: reading: %s", file->name, strerror(errno)) : 0;
}

/* Decides how the file behind `fd` will be read again. */
static int
locate(struct capture_file *file, int fd, bool is_standard_input, struct error *err)
{
	struct stat status;
	off_t offset;

	if (fstat(fd, &status) != 0)
		return error_set(err, "%s: %s", file->name, strerror(errno));
	if (S_ISDIR(status.st_mode))
		return error_set(
		    err, "%s: it is a folder; name the capture files in it", file->name);
	if (isatty(fd))
		return error_set(
		    err, "%s: it is a terminal; pipe a capture in, or name a file", file->name);
	if (!S_ISREG(status.st_mode) || (offset = lseek(fd, 0, SEEK_CUR)) < 0)
		return spool(file, fd, err);
	file->origin.offset = (uint64_t)offset;
	file->size = (uint64_t)GREATER(status.st_size - offset, 0);
	file->by_path = !is_standard_input;
	if (is_standard_input && (file->origin.fd = dup(fd)) < 0)
		return error_set(err, "%s: %s", file->name, strerror(errno));
	return 0;
}

static int
read_first_time(struct capture_file *file, struct error *err)
{
	struct capture *capture = capture_file_open(file, NULL, err);
	struct capture_record first;
	int got;

	if (capture == NULL)
		return -1;
	got = capture_next(capture, &first, err);
	file->first_time = got > 0 ? first.frame.time : -1;
	file->is_empty_wire_capture = got == 0 && capture->has_wire_interface;
	capture_close(capture);
	return got < 0 ? -1 : 0;
}

static int
add_path(struct capture_set *set, const char *path, struct error *err)
{
	bool is_standard_input = strcmp(path, "-") == 0;
	int fd = is_standard_input ? STDIN_FILENO : open_path(path, err), result;
	struct capture_file *file = &set->files[set->count];

	if (fd < 0)
		return -1;
	*file = (struct capture_file){.name = is_standard_input ? "standard input" : path,
	    .origin.fd = -1,
	    .given_at = set->count++};
	result = locate(file, fd, is_standard_input, err);
	if (!is_standard_input)
		close(fd);
	set->size += file->size;
	return result < 0 ? -1 : read_first_time(file, err);
}

static int
compare_files(const void *left, const void *right)
{
	const struct capture_file *a = left, *b = right;

	if (a->first_time != b->first_time)
		return a->first_time < b->first_time ? -1 : 1;
	return a->given_at < b->given_at ? -1 : a->given_at > b->given_at;
}

int
capture_set_open(struct capture_set *set, char *const paths[], size_t count, struct error *err)
{
	*set = (struct capture_set){.files = mem_zeroed(count, sizeof *set->files)};
	for (size_t i = 0; i < count; i++)
		if (add_path(set, paths[i], err) < 0)
			return -1;
	qsort(set->files, set->count, sizeof *set->files, compare_files);
	return 0;
}

int
capture_set_of_memory(struct capture_set *set, struct cursor bytes, struct error *err)
{
	*set = (struct capture_set){
	    .files = mem_alloc(sizeof *set->files), .count = 1, .size = bytes.left};
	set->files[0] = (struct capture_file){
	    .name = "memory", .origin = {.fd = -1, .memory = bytes}, .size = bytes.left};
	return read_first_time(&set->files[0], err);
}

void
capture_set_free(struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->files[i].origin.fd >= 0)
			close(set->files[i].origin.fd);
	free(set->files);
	*set = (struct capture_set){0};
}

struct capture *
capture_file_open(
    const struct capture_file *file, const struct source_sink *listener, struct error *err)
{
	struct byte_origin origin = file->origin;

	origin.close_fd = file->by_path;
	if (file->by_path && (origin.fd = open_path(file->name, err)) < 0)
		return NULL;
	return capture_open(file->name, origin, listener, err);
}
