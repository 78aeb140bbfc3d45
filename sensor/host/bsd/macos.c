/* All that is macOS's own. tests/standins/macos.c runs it on Linux. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/proc.h>
#include <sys/sysctl.h>
#endif

#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "sensor/host/bsd/pfctl.h"
#include "sensor/host/bsd/scutil.h"
#include "sensor/host/host.h"
#include "sensor/host/tool.h"

enum { LAUNCHD = 1, NEWCOMERS = 256, PROCESSES_REMEMBERED = 64 };

static int64_t command_began = INT64_MAX;

/* Returns `count` processes to free, or NULL. Any user may ask about all of them. */
static struct kinfo_proc *
list_processes(size_t *count)
{
	int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_ALL};
	struct kinfo_proc *all;
	size_t size = 0;

	*count = 0;
	if (sysctl(name, COUNT_OF(name), NULL, &size, NULL, 0) != 0)
		return NULL;
	size += NEWCOMERS * sizeof *all;
	all = mem_alloc(size);
	if (sysctl(name, COUNT_OF(name), all, &size, NULL, 0) != 0) {
		free(all);
		return NULL;
	}
	*count = size / sizeof *all;
	return all;
}

static int64_t
start_of(const struct kinfo_proc *process)
{
	return process->kp_proc.p_starttime.tv_sec * SECOND + process->kp_proc.p_starttime.tv_usec;
}

/* An answer is good for a second, in which no pid comes round again. */
static int64_t
process_began(pid_t pid)
{
	static struct answer {
		pid_t pid;
		int64_t began, good_until;
	} answers[PROCESSES_REMEMBERED];
	struct answer *answer = &answers[(unsigned)pid % COUNT_OF(answers)];
	int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
	int64_t now = timestamp_monotonic();
	struct kinfo_proc process;
	size_t size = sizeof process;

	if (answer->pid == pid && now < answer->good_until)
		return answer->began;
	*answer = (struct answer){.pid = pid, .good_until = now + SECOND};
	/* For a process that has gone, it succeeds and gives nothing. */
	if (sysctl(name, COUNT_OF(name), &process, &size, NULL, 0) == 0 && size == sizeof process)
		answer->began = start_of(&process);
	return answer->began;
}

static void
follow(pid_t command)
{
	(void)command;
	command_began = timestamp_now();
}

/* launchd gets every orphan, and kqueue cannot follow forks. But an orphan keeps its session. */
static bool
is_commands(const struct kinfo_proc *process, const struct map *known)
{
	const struct extern_proc *own = &process->kp_proc;
	pid_t parent = process->kp_eproc.e_ppid;

	return own->p_stat != SZOMB && map_find(known, &own->p_pid, sizeof(pid_t)) == NULL &&
	    (parent == getpid() ||
	        (parent == LAUNCHD && start_of(process) >= command_began &&
	            getsid(own->p_pid) == getsid(0)));
}

static bool
list_children(const struct map *known, struct map *out)
{
	size_t count;
	struct kinfo_proc *all = list_processes(&count);

	for (size_t i = 0; i < count; i++)
		if (is_commands(&all[i], known))
			map_add(out, &all[i].kp_proc.p_pid, sizeof(pid_t), NULL);
	free(all);
	return count > 0;
}

static size_t
describe_descendants(const struct map *known, struct sender *out, size_t room)
{
	size_t count, named = 0;
	struct kinfo_proc *all = list_processes(&count);

	for (size_t i = 0; i < count && named < room; i++) {
		if (!is_commands(&all[i], known))
			continue;
		out[named] = (struct sender){.pid = all[i].kp_proc.p_pid};
		snprintf(out[named++].program, PROGRAM_NAME_SIZE, "%s", all[i].kp_proc.p_comm);
	}
	free(all);
	return named;
}

/* What `killall -HUP mDNSResponder` does, which is Apple's own advice. */
static bool
empty_dns_cache(void)
{
	size_t count;
	struct kinfo_proc *all = list_processes(&count);
	bool emptied = false;

	for (size_t i = 0; geteuid() == 0 && i < count; i++)
		if (all[i].kp_eproc.e_ppid == LAUNCHD &&
		    strcmp(all[i].kp_proc.p_comm, "mDNSResponder") == 0)
			emptied |= kill(all[i].kp_proc.p_pid, SIGHUP) == 0;
	free(all);
	return emptied;
}

static bool
list_resolvers(struct buffer *out)
{
	struct buffer text = {0};
	bool whole = tool_read((const char *[]){"scutil", "--dns", NULL}, &text) == TOOL_DONE;

	if (whole)
		scutil_translate(buffer_text(&text), out);
	buffer_free(&text);
	return whole;
}

/* Unasked, the device gives bare IP packets. The call is in no public header. */
static int
ask_for_pktap(struct pcap *handle, struct error *err)
{
	int (*want_pktap)(struct pcap *, int) =
	    (int (*)(struct pcap *, int))dlsym(RTLD_DEFAULT, "pcap_set_want_pktap");

	if (want_pktap == NULL || want_pktap(handle, 1) != 0)
		return error_set(
		    err, "this libpcap cannot ask for PKTAP; build with the system's own");
	return 0;
}

/* xnu's pktap.c only counts a frame that has a link header, if its interface's type is unknown. */
static bool
count_withheld(uint64_t *count)
{
	size_t size = sizeof *count;

	return sysctlbyname("net.link.pktap.count_unknown_if_type", count, &size, NULL, 0) == 0 &&
	    size == sizeof *count;
}

static bool
peer(int fd, uid_t *uid, pid_t *pid)
{
	socklen_t size = sizeof *pid;
	gid_t group;

	if (getsockopt(fd, SOL_LOCAL, LOCAL_PEERPID, pid, &size) != 0)
		*pid = 0;
	return getpeereid(fd, uid, &group) == 0;
}

static const struct pf_remedies remedies = {
    .enable = "sudo pfctl -E", .create_log = "sudo ifconfig pflog0 create"};

const struct host_family host_family = {
    .follow = follow, .list_children = list_children, .describe_descendants = describe_descendants};
const struct host_native host_native = {.all_device = "pktap,all",
    .prepare_all = ask_for_pktap,
    .count_withheld = count_withheld,
    .peer = peer,
    .process_began = process_began,
    .list_resolvers = list_resolvers,
    .empty_dns_cache = empty_dns_cache,
    .pf = &remedies};
const struct host_ruleset host_ruleset = {.read = pfctl_list};
