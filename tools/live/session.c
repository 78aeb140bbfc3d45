#include "tools/live/session.h"

#include <errno.h>
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "tools/cli/term.h"
#include "tools/live/privilege.h"
#include "tools/live/ruleset.h"

#define CHECK_INTERVAL (100 * MILLISECOND)

enum { CALLER_DESCRIPTORS_MAX = 128, CHECKING_MILLISECONDS = 20 };

static void
on_captured(
    void *context, const struct frame *frame, const struct packet *packet, enum passage passage)
{
	tap_feed(((struct session *)context)->tap, frame, packet, passage);
}

static void
on_decided(
    void *context, const struct frame *frame, const struct packet *packet, enum passage passage)
{
	/* Not earlier, since the tap needs the header as the kernel gave it. */
	monitor_relabel(frame, passage);
	recorder_feed(((struct session *)context)->rec, frame, packet, passage);
}

static void
on_own_prefix(void *context, const struct prefix *prefix)
{
	pipeline_own_prefix(recorder_pipeline(((struct session *)context)->rec), prefix);
}

static void
on_link_prefix(void *context, const struct prefix *prefix)
{
	pipeline_link_prefix(recorder_pipeline(((struct session *)context)->rec), prefix);
}

static void
on_dropped(void *context, uint64_t count)
{
	recorder_dropped(((struct session *)context)->rec, count,
	    "frames that the kernel dropped because the capture ring was full");
}

static void
on_gap(void *context, const char *kind, uint64_t count, const char *detail)
{
	recorder_gap(((struct session *)context)->rec, kind, count, detail);
}

static const char *
name_if_watched(void *context, unsigned index)
{
	const struct session *session = context;
	const struct device *device = interfaces_find(monitor_interfaces(session->monitor), index);

	if (device == NULL || !(device->on_watched_link || device->role == DEVICE_LOOPBACK))
		return NULL;
	return device->state.name;
}

/* The values of a repeatable option, ending in NULL. */
static const char **
list_values(const struct args *args, const char *name)
{
	const char **values = mem_zeroed(args->given_count + 1, sizeof(char *));

	for (size_t i = 0; (values[i] = args_nth(args, name, i)) != NULL;)
		i++;
	return values;
}

static int
check_globs(const char *const *globs, const char *option, struct error *err)
{
	for (; *globs != NULL; globs++)
		if (**globs == '\0' || strpbrk(*globs, ", \t/") != NULL)
			return error_set(err,
			    "%s '%s': give one interface's name or a glob, and repeat %s for more",
			    option, *globs, option);
	return 0;
}

static int
read_choice(struct session *session, const struct args *args, struct interface_choice *choice,
    struct error *err)
{
	choice->guests = args_flag(args, "guest");
	if (choice->guests && args_flag(args, "interface"))
		return error_set(err,
		    "-i watches the host and --guest watches a guest, so they do not go together; "
		    "start one sensor for each");
	choice->only = session->only = list_values(args, choice->guests ? "guest" : "interface");
	choice->ignored = session->ignored = list_values(args, "ignore");
	/* tcpdump's word for every interface. */
	for (const char **glob = session->only; !choice->guests && *glob != NULL; glob++)
		if (strcmp(*glob, "any") == 0)
			*glob = "*";
	if (check_globs(choice->only, choice->guests ? "--guest" : "-i", err) != 0)
		return -1;
	return check_globs(choice->ignored, "--ignore", err);
}

static int
read_tap_mode(const char *text, enum tap_mode *out, struct error *err)
{
	static const char *const words[] = {"nflog", "nfqueue", "off", NULL};
	static const enum tap_mode modes[] = {TAP_NFLOG, TAP_NFQUEUE, TAP_OFF};
	int index = word_index(words, text);

	*out = index < 0 ? TAP_DEFAULT : modes[index];
	if (text != NULL && index < 0)
		return error_set(err, "--tap must be nflog, nfqueue or off, not '%s'", text);
	return 0;
}

int
session_open(struct session *session, const struct args *args, const struct recorder_setup *setup,
    const struct process *process, struct error *err)
{
	struct monitor_sink from_monitor = {
	    session, on_captured, on_own_prefix, on_link_prefix, on_dropped, on_gap};
	struct tap_sink from_tap = {
	    .context = session, .frame = on_decided, .gap = on_gap, .boundary = name_if_watched};
	struct tap_options tap = {.command = setup->command != NULL};
	struct interface_choice choice = {0};

	if (read_choice(session, args, &choice, err) != 0 ||
	    read_tap_mode(args_value(args, "tap"), &tap.mode, err) != 0 ||
	    (session->rec = recorder_open(args, setup, err)) == NULL)
		return -1;
	/* Before the tap adds its own table. */
	session->ruleset = ruleset_read(process);
	tap.guests = choice.guests;
	if ((session->tap = tap_open(&tap, &from_tap, err)) == NULL ||
	    (session->monitor = monitor_open(&choice, &from_monitor, err)) == NULL)
		return -1;
	return 0;
}

static void
store_coverage(struct session *session)
{
	struct buffer text = {0};

	session->described = monitor_revision(session->monitor);
	monitor_describe(session->monitor, &text);
	buffer_printf(&text, "; %s", tap_coverage(session->tap));
	if (session->remark != NULL)
		buffer_printf(&text, "; %s", session->remark);
	recorder_set_coverage(session->rec, buffer_text(&text));
	buffer_free(&text);
}

/* Tells of each way in which the choice of interfaces has come to nothing so far. */
static void
review_choice(struct session *session, void (*tell)(struct session *session, const char *what))
{
	const struct interfaces *host = monitor_interfaces(session->monitor);
	bool told = false;

	for (size_t i = 0; session->only[i] != NULL; i++) {
		char *what;

		if (host->matched[i])
			continue;
		what = mem_printf("%s %s matches no interface that can be watched",
		    host->choice.guests ? "--guest" : "-i", session->only[i]);
		tell(session, what);
		free(what);
		told = true;
	}
	if (!told && !host->watched_any && (session->only[0] != NULL || host->ignored_any))
		tell(session, "none of the chosen interfaces is up, so nothing is watched");
}

static void
tell_user(struct session *session, const char *what)
{
	(void)session;
	term_note(
	    "warning: %s; unless that changes, the run will be inconclusive (see 'ip link')", what);
}

static void
tell_period(struct session *session, const char *what)
{
	recorder_gap(session->rec, "not-watched", 1, what);
}

void
session_check_choice(struct session *session)
{
	review_choice(session, tell_period);
}

/* Waits for the session's own descriptors and the caller's, and does what the former call for. */
static int
turn(struct session *session, struct pollfd *fds, size_t count, int milliseconds, struct error *err)
{
	struct pollfd all[CALLER_DESCRIPTORS_MAX + MONITOR_DESCRIPTORS + TAP_MAX_DESCRIPTORS];
	int own[MONITOR_DESCRIPTORS + TAP_MAX_DESCRIPTORS];
	size_t own_count = MONITOR_DESCRIPTORS;
	bool was_checking = monitor_is_checking(session->monitor);
	int64_t fed_until;

	monitor_descriptors(session->monitor, own);
	own_count += tap_descriptors(session->tap, own + own_count);
	count = LESSER(count, CALLER_DESCRIPTORS_MAX);
	for (size_t i = 0; i < count + own_count; i++)
		all[i] =
		    (struct pollfd){.fd = i < count ? fds[i].fd : own[i - count], .events = POLLIN};
	if (poll(all, count + own_count, milliseconds) < 0 && errno != EINTR)
		return error_set(err, "waiting for frames: %s", strerror(errno));
	for (size_t i = 0; i < count; i++)
		fds[i].revents = all[i].revents;
	if (monitor_service(session->monitor, err) != 0)
		return -1;
	fed_until = tap_service(session->tap, monitor_checked_until(session->monitor));
	if (!was_checking || monitor_is_checking(session->monitor))
		return 0;
	if (session->described != monitor_revision(session->monitor))
		store_coverage(session);
	recorder_tick(session->rec, fed_until);
	return 0;
}

/* The first turn does not wait, since the check may have no frames to wait for. */
static int
begin_check(struct session *session, struct error *err)
{
	session->next_check = timestamp_monotonic() + CHECK_INTERVAL;
	return monitor_begin_check(session->monitor, err) != 0 ? -1
	                                                       : turn(session, NULL, 0, 0, err);
}

int
session_start(struct session *session, uint64_t keep, struct error *err)
{
	if (privilege_drop(keep | tap_capabilities(session->tap), err) != 0 ||
	    tap_start(session->tap, err) != 0 || recorder_start(session->rec, err) != 0)
		return -1;
	pipeline_set_sender_lookup(recorder_pipeline(session->rec), tap_find_sender, session->tap);
	if (session->ruleset != NULL)
		recorder_set_ruleset(session->rec, session->ruleset);
	store_coverage(session);
	if (tap_shortfall(session->tap) != NULL)
		term_note("%s", tap_shortfall(session->tap));
	review_choice(session, tell_user);
	/* The interfaces' counters are read once before anything is started. */
	return begin_check(session, err);
}

int
session_work(
    struct session *session, struct pollfd *fds, size_t count, int milliseconds, struct error *err)
{
	int wait = CHECKING_MILLISECONDS;

	if (!monitor_is_checking(session->monitor) &&
	    timestamp_monotonic() >= session->next_check && begin_check(session, err) != 0)
		return -1;
	if (!monitor_is_checking(session->monitor))
		wait = (int)GREATER(
		    (session->next_check - timestamp_monotonic()) / MILLISECOND + 1, 0);
	return turn(session, fds, count, milliseconds < 0 ? wait : LESSER(wait, milliseconds), err);
}

static int
finish_check(struct session *session, struct error *err)
{
	while (monitor_is_checking(session->monitor))
		if (turn(session, NULL, 0, CHECKING_MILLISECONDS, err) != 0)
			return -1;
	return 0;
}

int
session_catch_up(struct session *session, struct error *err)
{
	if (finish_check(session, err) != 0 || begin_check(session, err) != 0 ||
	    finish_check(session, err) != 0)
		return -1;
	tap_drain(session->tap);
	return 0;
}

static void
release(struct session *session)
{
	tap_close(session->tap);
	monitor_close(session->monitor);
	free(session->only);
	free(session->ignored);
	free(session->ruleset);
}

int
session_finish(struct session *session)
{
	struct error err;
	int status;

	if (!recorder_failed(session->rec) && session_catch_up(session, &err) != 0)
		return session_fail(session, &err);
	session_check_choice(session);
	store_coverage(session);
	status = recorder_finish(session->rec);
	release(session);
	return status;
}

int
session_fail(struct session *session, const struct error *why)
{
	if (session->rec != NULL)
		recorder_abandon(session->rec, why);
	release(session);
	return term_fail(why);
}
