/* macOS's calls, with the members that are used of xnu's sys/proc.h and sys/sysctl.h. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "tests/standins/standin.h"

enum { CTL_KERN = 1, KERN_PROC = 14, KERN_PROC_ALL = 0, KERN_PROC_PID = 1, SRUN = 2, SZOMB = 5 };
enum { SOL_LOCAL = 0, LOCAL_PEERPID = 2 };

struct kinfo_proc {
	struct extern_proc {
		struct timeval p_starttime;
		char p_stat;
		pid_t p_pid;
		char p_comm[17];
	} kp_proc;
	struct {
		pid_t e_ppid;
	} kp_eproc;
};

static int
sysctl(const int *name, unsigned count, struct kinfo_proc *out, size_t *size, const void *new,
    size_t new_size)
{
	struct buffer all = {0};
	const struct linux_process *process;
	struct linux_process one;
	size_t total;

	if (name[0] != CTL_KERN || name[1] != KERN_PROC ||
	    !(count == 3 ? name[2] == KERN_PROC_ALL : count == 4 && name[2] == KERN_PROC_PID) ||
	    new != NULL || new_size != 0)
		abort();
	if (name[2] == KERN_PROC_ALL)
		standin_processes(&all);
	else if (standin_process(name[3], &one))
		buffer_add(&all, &one, sizeof one);
	process = (const struct linux_process *)all.data;
	total = all.size / sizeof *process;
	if (out != NULL && *size < total * sizeof *out)
		abort();
	*size = total * sizeof *out;
	for (size_t i = 0; out != NULL && i < total; i++, process++) {
		out[i] =
		    (struct kinfo_proc){{{process->began / SECOND, process->began % SECOND},
		                            process->is_zombie ? SZOMB : SRUN, process->pid, ""},
		        {process->parent}};
		memcpy(out[i].kp_proc.p_comm, process->name, sizeof process->name);
	}
	buffer_free(&all);
	return 0;
}

/* The count is the size of the file `withheld`. */
static int
sysctlbyname(const char *name, uint64_t *out, const size_t *size, const void *new, size_t new_size)
{
	char *path = mem_printf("%s/withheld", getenv("STANDIN_FOLDER"));
	struct stat file;

	if (strcmp(name, "net.link.pktap.count_unknown_if_type") != 0 || *size != sizeof *out ||
	    new != NULL || new_size != 0)
		abort();
	*out = stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
	free(path);
	return 0;
}

static struct ucred
peer_of(int fd)
{
	struct ucred other;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other}) != 0)
		abort();
	return other;
}

static int
getpeereid(int fd, uid_t *uid, gid_t *gid)
{
	*uid = peer_of(fd).uid;
	*gid = peer_of(fd).gid;
	return 0;
}

static int
get_local_option(int fd, int level, int name, pid_t *out, const socklen_t *size)
{
	if (level != SOL_LOCAL || name != LOCAL_PEERPID || *size != sizeof *out)
		abort();
	*out = peer_of(fd).pid;
	return 0;
}

static int
set_want_pktap(pcap_t *handle, int wanted)
{
	standin_pktap = wanted ? handle : NULL;
	return 0;
}

/* Homebrew's libpcap is not Apple's. */
static void *
find_symbol(const void *library, const char *name)
{
	return library == RTLD_DEFAULT && strcmp(name, "pcap_set_want_pktap") == 0 &&
	        getenv("STANDIN_PLAIN_LIBPCAP") == NULL
	    ? (void *)set_want_pktap
	    : NULL;
}

/* The machine that runs the tests may have an mDNSResponder of its own. */
static int
signal_in_lab(pid_t pid, int number)
{
	char path[32];
	struct stat ours, theirs;

	snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
	if (stat("/proc/self/ns/net", &ours) != 0 || stat(path, &theirs) != 0 ||
	    ours.st_ino != theirs.st_ino)
		return -1;
	return kill(pid, number);
}

#define kill signal_in_lab
#define getsockopt get_local_option
#define dlsym find_symbol
#include "sensor/host/bsd/macos.c" /* NOLINT(bugprone-suspicious-include) */
