#include "tools/live/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The next open descriptor other than the listing's own, or -1. */
static int
next_descriptor(DIR *listing)
{
	const struct dirent *entry;

	while ((entry = readdir(listing)) != NULL) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd != dirfd(listing))
			return fd;
	}
	return -1;
}

static int
note_descriptors(struct process *process, struct error *err)
{
	DIR *listing;

	/*
	 * A closed standard stream's number would go to a socket, which would then be printed to.
	 */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return error_set(err, "/dev/null: %s", strerror(errno));
	if ((listing = opendir("/proc/self/fd")) == NULL)
		return error_set(err, "/proc/self/fd: %s; this needs /proc", strerror(errno));
	for (int fd; (fd = next_descriptor(listing)) >= 0;)
		map_add(&process->descriptors, &fd, sizeof fd, NULL);
	closedir(listing);
	return 0;
}

int
process_init(struct process *process, struct error *err)
{
	struct sigaction on_hangup;
	sigset_t taken;

	*process = (struct process){.signals = -1};
	if (note_descriptors(process, err) != 0)
		return -1;
	sigemptyset(&taken);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGQUIT);
	sigaddset(&taken, SIGCHLD);
	/* A blocked signal arrives even if it is ignored, and that would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
		sigaddset(&taken, SIGHUP);
	sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &process->on_pipe);
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &process->on_child);
	sigprocmask(SIG_BLOCK, &taken, &process->mask);
	if ((process->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return error_set(err, "listening for signals: %s", strerror(errno));
	return 0;
}

bool
process_next_signal(const struct process *process, struct signalfd_siginfo *out)
{
	return read(process->signals, out, sizeof *out) == (ssize_t)sizeof *out;
}

bool
process_is_told_to_stop(const struct process *process)
{
	struct signalfd_siginfo info;

	while (process_next_signal(process, &info))
		if (info.ssi_signo != SIGCHLD)
			return true;
	return false;
}

void
process_close_own(const struct process *process, int keep)
{
	DIR *listing = opendir("/proc/self/fd");

	if (listing == NULL)
		_exit(EXIT_FAILURE);
	for (int fd; (fd = next_descriptor(listing)) >= 0;)
		if (fd != keep && map_find(&process->descriptors, &fd, sizeof fd) == NULL)
			close(fd);
	closedir(listing);
}

void
process_restore_signals(const struct process *process)
{
	signal(SIGXFSZ, SIG_DFL); /* main ignores it */
	sigaction(SIGPIPE, &process->on_pipe, NULL);
	sigaction(SIGCHLD, &process->on_child, NULL);
	sigprocmask(SIG_SETMASK, &process->mask, NULL);
}

void
process_free(struct process *process)
{
	if (process->signals >= 0)
		close(process->signals);
	map_free(&process->descriptors, NULL);
}
