/* pf's log from a pipe. Its writers may come and go, and may stop anywhere within a record. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sensor/base/timestamp.h"
#include "sensor/capture/pflog/log_input.h"
#include "sensor/host/own_process.h"

/* Unless it is given --immediate-mode, tcpdump lets the kernel hold a record for a second. */
#define WRITER_LAG (1200 * MILLISECOND)
#define READ_SIZE (64 * KIB)

enum { MAGIC_SIZE = 4 };

struct log_pipe {
	struct log_input input;
	const char *name;
	const struct source_sink *sink;
	int fd;
	struct buffer bytes;
	size_t taken;
	struct capture *capture; /* NULL until its first bytes have come */
	bool has_written;
	struct error damage; /* once set, all that the present writer sends is lost */
};

static void
lose(struct log_pipe *log)
{
	log->sink->gap(log->sink->context, "pflog-lost", 1, log->damage.text);
	log->taken = log->bytes.size;
	capture_close(log->capture);
	log->capture = NULL;
}

static bool
take_record(struct log_pipe *log, struct capture_record *out)
{
	struct cursor rest = cur_make(log->bytes.data + log->taken, log->bytes.size - log->taken);
	struct byte_origin start = {.fd = -1, .memory = rest};
	int status = -1;

	if (rest.left < MAGIC_SIZE)
		return false;
	/* The next writer may use the other format. */
	if (capture_begins(rest)) {
		capture_close(log->capture);
		log->capture = NULL;
	}
	if (log->capture == NULL && log->damage.text[0] == '\0')
		log->capture = capture_open(log->name, start, log->sink, &log->damage);
	if (log->capture != NULL)
		status = capture_take(log->capture, &rest, out, &log->damage);
	if (status > 0 && out->frame.link_type != LINK_PFLOG)
		status = error_set(&log->damage,
		    "%s: it carries another capture than pf's log; use tcpdump -U -w - -i pflog0",
		    log->name);
	if (status == 0 && rest.left > 2 * CAPTURE_RECORD_MAX)
		status = error_set(&log->damage, "%s: a block is over 8 MiB", log->name);
	log->taken = log->bytes.size - rest.left;
	if (status < 0)
		lose(log);
	return status > 0;
}

/* poll(2) would never rest on a pipe without a writer, so that is only read now and then. */
static void
note_writer(struct log_pipe *log, bool is_there)
{
	log->input.descriptor = is_there ? log->fd : -1;
	log->input.lag = is_there ? WRITER_LAG : 0;
	if (is_there || !log->has_written)
		return;
	log->input.trouble = "whose writer did not stay to the end";
	if (log->taken < log->bytes.size) {
		error_set(&log->damage, "%s: its writer stopped inside a record", log->name);
		lose(log);
	}
	log->damage.text[0] = '\0';
}

static bool
read_more(struct log_pipe *log)
{
	size_t held = log->bytes.size - log->taken;
	ssize_t size;

	if (log->taken > 0)
		memmove(log->bytes.data, log->bytes.data + log->taken, held);
	log->taken = 0;
	log->bytes.size = held;
	size = read(log->fd, buffer_extend(&log->bytes, READ_SIZE), READ_SIZE);
	log->bytes.size = held + (size_t)GREATER(size, 0);
	if (size > 0 && !log->has_written) {
		log->has_written = true;
		log->input.trouble = NULL;
	}
	note_writer(log, size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)));
	return size > 0;
}

/* A writer of endless junk must not keep the caller here. */
static bool
next(struct log_input *input, struct capture_record *out)
{
	struct log_pipe *log = (struct log_pipe *)input;

	for (int reads = 0; !take_record(log, out); reads++)
		if (reads == 2 || !read_more(log))
			return false;
	return true;
}

static void
close_pipe(struct log_input *input)
{
	struct log_pipe *log = (struct log_pipe *)input;

	capture_close(log->capture);
	buffer_free(&log->bytes);
	close(log->fd);
	free(log);
}

/* A command that inherited the pipe, as standard input or /dev/fd/N, could take records out. */
static void
withhold_copy(void *context, int fd)
{
	const struct log_pipe *log = context;
	struct stat ours, other;
	int nothing;

	if (fd == log->fd || fd == STDOUT_FILENO || fd == STDERR_FILENO ||
	    fstat(log->fd, &ours) != 0 || fstat(fd, &other) != 0 || ours.st_dev != other.st_dev ||
	    ours.st_ino != other.st_ino || (nothing = open("/dev/null", O_RDONLY)) < 0)
		return;
	dup2(nothing, fd);
	close(nothing);
}

struct log_input *
log_pipe_open(const char *name, const struct source_sink *sink, struct error *err)
{
	int fd = strcmp(name, "-") == 0 ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_NONBLOCK);
	struct log_pipe *log;
	struct stat info;

	if (fd < 0) {
		error_set(err, "%s",
		    errno == ENOENT ? "there is no such interface or pipe" : strerror(errno));
		return NULL;
	}
	if (fstat(fd, &info) != 0 || !(S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))) {
		close(fd);
		error_set(err,
		    "it is no pipe; mkfifo makes one, and 'egress-sensor read' takes a saved log");
		return NULL;
	}
	log = mem_alloc(sizeof *log);
	*log = (struct log_pipe){.input = {.descriptor = -1,
	                             .trouble = "through which nothing has come",
	                             .next = next,
	                             .close = close_pipe},
	    .name = name,
	    .sink = sink,
	    .fd = process_keep_private(fd, false)};
	buffer_reserve(&log->bytes, READ_SIZE);
	if (strcmp(name, "-") == 0 || strncmp(name, "/dev/", strlen("/dev/")) == 0)
		host_process.each_descriptor(withhold_copy, log);
	return &log->input;
}
