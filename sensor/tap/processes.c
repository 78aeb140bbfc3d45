/* A wrong name is worse than none: whatever is in doubt stays unknown. */
#include "sensor/tap/processes.h"

#include <linux/capability.h>
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/tap/sandbox.h"
#include "sensor/tap/sockets.h"
#include "sensor/tap/steward.h"

/* Asking for sockets takes at most this share of the time, so that floods cannot slow capture. */
enum { TIME_SHARE = 20 };
#define MAX_CREDIT (100 * MILLISECOND)

struct processes {
	struct cgroup cgroup;
	struct hooks *hooks; /* NULL if there are none */
	struct steward steward;
	struct sockets *sockets;
	struct sandbox sandbox;
	const struct tap_sink *sink;
	int64_t credit, credited_at;
};

struct processes *
processes_open(bool command, bool tapped, struct error *why)
{
	struct processes *processes = mem_zeroed(1, sizeof *processes);

	processes->cgroup = NO_CGROUP;
#ifdef WITH_BPF
	if (command && cgroup_make(&processes->cgroup, why) == 0 &&
	    (processes->hooks = hooks_open(processes->cgroup.dir, why)) == NULL)
		cgroup_remove(&processes->cgroup);
#else
	if (command)
		error_set(why, "this build has no eBPF");
#endif
	steward_start(&processes->steward, &processes->cgroup);
	processes->sockets = sockets_open(tapped && processes->hooks != NULL);
	sandbox_read_resolvers(&processes->sandbox, "/etc/resolv.conf");
	return processes;
}

void
processes_close(struct processes *processes)
{
	if (processes == NULL)
		return;
#ifdef WITH_BPF
	hooks_close(processes->hooks);
#endif
	steward_stop(&processes->steward);
	cgroup_remove(&processes->cgroup);
	sockets_close(processes->sockets);
	free(processes);
}

bool
processes_hooked(const struct processes *processes)
{
	return processes->hooks != NULL;
}

int
processes_join(const struct processes *processes, struct error *err)
{
	return cgroup_join(&processes->cgroup, err);
}

#ifdef WITH_BPF
uint64_t
processes_capabilities(const struct processes *processes)
{
	return processes->hooks != NULL && hooks_need_privilege() ? UINT64_C(1) << CAP_BPF : 0;
}

/* No hook sees the port of a connected UDP socket whose every packet is dropped. */
static void
find_stopped_socket(struct processes *processes, const struct trace *trace, struct sender *sender)
{
	uint64_t cookie = sockets_find_closed(processes->sockets, &trace->original, trace->since);
	struct socket_facts socket;

	if (cookie == 0 && sockets_find(processes->sockets, &trace->original, &socket) &&
	    !socket.listening)
		cookie = socket.cookie;
	if (cookie != 0 && !hooks_find_socket(processes->hooks, cookie, sender) &&
	    hooks_remember_all(processes->hooks))
		sender->origin = ORIGIN_OTHER;
}

static void
ask_hooks(struct processes *processes, const struct trace *trace, struct sender *sender)
{
	const struct hooks *hooks = processes->hooks;

	if (hooks == NULL || hooks_find_flow(hooks, &trace->seen, trace->since, sender) ||
	    (!tuple_equal(&trace->seen, &trace->original) &&
	        hooks_find_flow(hooks, &trace->original, trace->since, sender)) ||
	    trace->socketless)
		return;
	if (trace->stopped && trace->seen.proto == PROTO_ICMP)
		hooks_find_ping(hooks, &trace->seen.dst, trace->since, trace->started, sender);
	else if (trace->stopped)
		find_stopped_socket(processes, trace, sender);
	else if (sender->has_uid && sender->origin == ORIGIN_UNKNOWN && hooks_remember_all(hooks))
		sender->origin = ORIGIN_OTHER;
}

static void
report_failure(void *context, const struct failed_call *call)
{
	const struct processes *processes = context;

	sandbox_report(
	    &processes->sandbox, call, call->at + sighting_clock_offset(), processes->sink);
}

int64_t
processes_service(struct processes *processes, int64_t until, const struct tap_sink *sink)
{
	uint64_t lost;

	sockets_collect(processes->sockets);
	if (processes->hooks == NULL)
		return INT64_MAX;
	if ((lost = hooks_take_lost(processes->hooks)) > 0)
		sink->gap(sink->context, "sandbox-lost", lost,
		    "too many calls failed at once inside the command's network namespace; "
		    "some blocked attempts are missing");
	processes->sink = sink;
	return hooks_take_failures(processes->hooks, until, report_failure, processes);
}
#else
uint64_t
processes_capabilities(const struct processes *processes)
{
	(void)processes;
	return 0;
}

int64_t
processes_service(struct processes *processes, int64_t until, const struct tap_sink *sink)
{
	(void)processes, (void)until, (void)sink;
	return INT64_MAX;
}
#endif

static void
ask_sockets(struct processes *processes, const struct trace *trace, struct sender *sender)
{
	int64_t now = timestamp_monotonic();
	struct socket_facts socket;

	processes->credit =
	    LESSER(processes->credit + (now - processes->credited_at) / TIME_SHARE, MAX_CREDIT);
	processes->credited_at = now - (now - processes->credited_at) % TIME_SHARE;
	if (processes->credit <= 0)
		return;
	if (sockets_find(processes->sockets, &trace->original, &socket) && socket.inode != 0 &&
	    (!socket.listening || trace->inbound) &&
	    (!sender->has_uid || sender->uid == socket.uid)) {
		sender->has_uid = true;
		sender->uid = socket.uid;
		steward_find_holder(&processes->steward, socket.inode, sender);
	}
	processes->credit -= timestamp_monotonic() - now;
}

void
processes_find(struct processes *processes, const struct trace *trace, struct sender *sender)
{
#ifdef WITH_BPF
	if (sender->pid == 0)
		ask_hooks(processes, trace, sender);
#endif
	if (sender->pid == 0 && !trace->socketless)
		ask_sockets(processes, trace, sender);
}
