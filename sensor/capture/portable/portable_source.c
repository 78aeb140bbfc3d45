/*
 * Frames from libpcap alone, through a reader. Where the system has one device for all interfaces,
 * that is all it opens. Otherwise each interface is opened once it is found to be up, and the time
 * before that is a gap.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sensor/base/memory.h"
#include "sensor/capture/file/placement.h"
#include "sensor/capture/live/monitor.h"
#include "sensor/capture/portable/handle.h"
#include "sensor/capture/portable/reader.h"
#include "sensor/host/own_process.h"

enum { INBOX_SIZE = 2 * HANDLE_SNAP_LENGTH, LINE_BUFFER_SIZE = 1 << 20 };

/* A new address is known this soon after frames come, and otherwise at the next check. */
#define LOOK_INTERVAL (20 * MILLISECOND)
#define RETRY_INTERVAL SECOND
#define GONE_KEPT (2 * SECOND)

/* How the reader stands with one interface. */
struct opening {
	enum { CLOSED, ORDERED, OPEN, NO_LINK } state;
	bool lapsed;      /* it was not open at some time since the last check */
	int64_t retry_at; /* on the monotonic clock */
	struct error why; /* it is closed; empty until it has been tried */
};

struct portable {
	struct monitor monitor;
	bool has_all_device;
	int line;
	pid_t reader;
	struct map openings; /* by index; the device for all has 0 */
	size_t unanswered;
	bool started; /* every interface that was there at first has been tried */
	int64_t next_look;
	uint64_t withheld; /* the kernel's count at the last check */
	struct buffer inbox;
	struct solicited solicited;
};

static int
order(struct portable *portable, const struct reader_order *what, struct error *err)
{
	if (send(portable->line, what, sizeof *what, MSG_NOSIGNAL) != (ssize_t)sizeof *what)
		return error_set(err, "the process that reads the frames: %s", strerror(errno));
	return 0;
}

static struct opening *
opening_of(struct portable *portable, uint32_t index)
{
	return map_add(&portable->openings, &index, sizeof index, NULL);
}

/* One order at a time, so that neither side can block the other. */
static int
open_next_interface(struct portable *portable, struct error *err)
{
	const struct interfaces *host = &portable->monitor.host;

	for (size_t i = 0; !portable->has_all_device && i < host->count; i++) {
		const struct device *device = host->devices[i];
		struct opening *opening;

		if (!device->state.up || device->gone_at != 0 || device->role == DEVICE_SKIPPED ||
		    (opening = opening_of(portable, device->state.index))->state != CLOSED)
			continue;
		opening->lapsed = true;
		if (portable->unanswered > 0 || timestamp_monotonic() < opening->retry_at)
			continue;
		opening->state = ORDERED;
		portable->unanswered++;
		if (order(portable, &(struct reader_order){ORDER_OPEN, device->state}, err) != 0)
			return -1;
	}
	return 0;
}

static struct device *
find_by_name(struct monitor *monitor, const char *name)
{
	for (size_t i = monitor->host.count; i-- > 0;)
		if (strcmp(monitor->host.devices[i]->state.name, name) == 0)
			return monitor->host.devices[i];
	return NULL;
}

/* PKTAP names the interface, which may have come since the last look, and even gone again. */
static struct device *
find_named_device(struct monitor *monitor, const char *name)
{
	struct device *device = find_by_name(monitor, name);
	struct device_state state = {.index = UINT32_MAX, .up = true};
	struct error ignored; /* the next look meets it again */

	if (device != NULL && device->was_up)
		return device;
	monitor_update(monitor, &ignored);
	if ((device = find_by_name(monitor, name)) != NULL)
		return device;
	while (interfaces_find(&monitor->host, state.index) != NULL)
		state.index--;
	snprintf(state.name, sizeof state.name, "%.*s", (int)sizeof state.name - 1, name);
	device = interfaces_set_device(&monitor->host, &state);
	interfaces_settle(&monitor->host, timestamp_now());
	coverage_update(&monitor->coverage, &monitor->host);
	return device;
}

/* Of a frame shown as inbound. The host also hears its own broadcasts, which it has sent once. */
static bool
was_sent_back(const struct device *device, const struct frame *frame)
{
	const uint8_t *to = frame->data;

	return device->has_mac && frame->link_type == LINK_ETHERNET &&
	    frame->captured >= 2 * MAC_SIZE && memcmp(to + MAC_SIZE, device->mac, MAC_SIZE) == 0 &&
	    memcmp(to, device->mac, MAC_SIZE) != 0 && !mac_is_group(to);
}

static void
take_frame(struct monitor *monitor, const struct reader_report *report, const uint8_t *data)
{
	struct frame frame = {.time = report->time,
	    .data = data,
	    .captured = report->size,
	    .length = report->count,
	    .link_type = report->link_type};
	struct spot spot = {.sent = report->direction == DIRECTION_OUT};
	struct cursor header = cur_make(data, report->size);
	uint32_t index = report->index;
	const struct device *device;
	struct packet packet;

	if (index != 0) {
		device = monitor_find_device(monitor, index);
		spot.sent = spot.sent || was_sent_back(device, &frame);
	} else if (frame.link_type == LINK_SLL2 && header.left >= SLL2_SIZE &&
	    cur_skip(&header, SLL2_INDEX_AT) && cur_u32(&header, &index)) {
		device = monitor_find_device(monitor, index);
		spot = (struct spot){.sent = data[SLL2_TYPE_AT] == SLL2_OUTGOING,
		    .overheard = data[SLL2_TYPE_AT] == SLL2_OTHER_HOST};
	} else {
		packet_decode(&frame, &packet);
		if (packet.link.direction == DIRECTION_UNKNOWN) {
			monitor_gap(monitor, "no-direction", 1, host_native.all_device,
			    "gave frames without a direction");
			return;
		}
		device = find_named_device(monitor, packet.link.interface);
		spot.sent = packet.link.direction == DIRECTION_OUT;
		/* It shows each loopback frame twice, and the first names its sender. */
		if (device->state.kind == KIND_LOOPBACK && !spot.sent)
			return;
		if (packet.link.sender.pid != 0 && host_native.process_began != NULL) {
			packet.link.sender.since =
			    host_native.process_began(packet.link.sender.pid);
			frame.sender = &packet.link.sender;
		}
	}
	monitor_take_frame(monitor, device, &frame, &spot);
}

/* Each check that an interface was not open throughout has a gap, so each window has too. */
static void
note_lapses(struct portable *portable)
{
	const struct interfaces *host = &portable->monitor.host;

	for (size_t i = 0; !portable->has_all_device && i < host->count; i++) {
		const struct device *device = host->devices[i];
		struct opening *opening = opening_of(portable, device->state.index);
		bool has_failed = opening->why.text[0] != '\0';
		char *what;

		if (opening->lapsed && opening->state != NO_LINK) {
			what = mem_printf("%s%s",
			    has_failed ? "could not be captured on: "
			               : "came up, and may have sent frames before it was opened",
			    opening->why.text);
			monitor_gap(
			    &portable->monitor, "interface-unopened", 1, device->state.name, what);
			free(what);
		}
		opening->lapsed = opening->state == ORDERED;
		if (opening->state == OPEN)
			opening->why.text[0] = '\0';
		else if (device->gone_at != 0 && opening->state != ORDERED)
			map_remove(&portable->openings, &device->state.index, sizeof(uint32_t));
	}
}

static void
end_check(struct portable *portable, uint32_t drops)
{
	struct monitor *monitor = &portable->monitor;

	if (drops > 0)
		monitor->sink.dropped(monitor->sink.context, drops,
		    "frames that the kernel dropped because the capture's buffer was full");
	note_lapses(portable);
	interfaces_forget(&monitor->host, monitor->clock.wall - GONE_KEPT);
	monitor->source.checked_until = monitor->clock.wall;
	monitor->source.awaited_until = portable->solicited.until;
	monitor->source.checking = false;
}

static int
take_answer(struct portable *portable, const struct reader_report *report, const uint8_t *text,
    struct error *err)
{
	struct opening *opening = opening_of(portable, report->index);

	portable->unanswered -= opening->state == ORDERED;
	opening->lapsed = portable->started || report->what == REPORT_CLOSED;
	if (report->what != REPORT_CLOSED) {
		opening->state = report->what == REPORT_OPENED ? OPEN : NO_LINK;
		return 0;
	}
	opening->state = CLOSED;
	opening->retry_at = timestamp_monotonic() + RETRY_INTERVAL;
	error_set(&opening->why, "%.*s", (int)report->size, (const char *)text);
	return report->index == 0 ? error_set(err, "%s", opening->why.text) : 0;
}

/* Takes the whole reports in the inbox. */
static int
take_reports(struct portable *portable, struct error *err)
{
	struct buffer *inbox = &portable->inbox;
	struct reader_report report;
	size_t at = 0;
	int status = 0;

	while (status == 0 && inbox->size - at >= sizeof report) {
		const uint8_t *data = inbox->data + at + sizeof report;

		memcpy(&report, inbox->data + at, sizeof report);
		if (inbox->size - at - sizeof report < report.size)
			break;
		if (report.what == REPORT_MARK) {
			end_check(portable, report.count);
		} else if (report.what != REPORT_FRAME) {
			status = take_answer(portable, &report, data, err);
		} else if (portable->started) {
			take_frame(&portable->monitor, &report, data);
		}
		at += sizeof report + report.size;
	}
	memmove(inbox->data, inbox->data + at, inbox->size - at);
	inbox->size -= at;
	return status;
}

/* Returns whether anything came, or -1. */
static int
receive(struct portable *portable, int flags, struct error *err)
{
	struct buffer *inbox = &portable->inbox;
	ssize_t size =
	    recv(portable->line, inbox->data + inbox->size, INBOX_SIZE - inbox->size, flags);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (size <= 0)
		return error_set(err, "the process that reads the frames has ended");
	inbox->size += (size_t)size;
	return 1;
}

static int
look(struct portable *portable, struct error *err)
{
	portable->next_look = timestamp_monotonic() + LOOK_INTERVAL;
	return monitor_update(&portable->monitor, err);
}

static int
service(struct source *source, struct error *err)
{
	struct portable *portable = (struct portable *)source;
	struct pollfd news = {
	    .fd = posix_topology.fd(portable->monitor.topology), .events = POLLIN};
	int got = receive(portable, MSG_DONTWAIT, err);
	bool is_due = (got > 0 && timestamp_monotonic() >= portable->next_look) ||
	    (news.fd >= 0 && poll(&news, 1, 0) > 0);

	if (got < 0 || (is_due && look(portable, err) != 0) ||
	    open_next_interface(portable, err) != 0 || take_reports(portable, err) != 0)
		return -1;
	return 1;
}

/* The frames that the kernel has kept from the device for all interfaces since the last call. */
static uint64_t
newly_withheld(struct portable *portable)
{
	uint64_t before = portable->withheld, count;

	if (portable->has_all_device && host_native.count_withheld != NULL &&
	    host_native.count_withheld(&count))
		portable->withheld = count;
	return portable->withheld - before;
}

static int
begin_check(struct source *source, struct error *err)
{
	struct portable *portable = (struct portable *)source;
	uint64_t withheld;

	if (source->checking)
		return 0;
	monitor_read_clock(&portable->monitor);
	if ((withheld = newly_withheld(portable)) > 0)
		monitor_gap(&portable->monitor, "capture-bypassed", withheld,
		    host_native.all_device,
		    "was not given frames of an interface whose type it does not know");
	source->checking = true;
	if (look(portable, err) != 0 || open_next_interface(portable, err) != 0)
		return -1;
	return order(portable, &(struct reader_order){.what = ORDER_MARK}, err);
}

static void
describe(const struct source *source, struct buffer *out)
{
	monitor_describe(source, out);
	buffer_printf(out,
	    "; capture: %s, which takes stacked devices and guests' links for boundaries too",
	    source->kind->name);
	if (!((const struct portable *)source)->has_all_device && host_native.open_news == NULL)
		buffer_add_text(out, "; an interface that is up for under 0.1 s may go unnoticed");
}

static void
close_portable(struct source *source)
{
	struct portable *portable = (struct portable *)source;

	if (portable->line >= 0)
		close(portable->line);
	if (portable->reader > 0)
		waitpid(portable->reader, NULL, 0);
	map_free(&portable->openings, NULL);
	buffer_free(&portable->inbox);
	monitor_free(&portable->monitor);
	free(portable);
}

static int
start_reader(struct portable *portable, const struct process *process, struct error *err)
{
	struct source *source = &portable->monitor.source;
	int ends[2], size = LINE_BUFFER_SIZE;

	if (process_open_line(ends) != 0)
		return error_set(err, "%s", strerror(errno));
	/* macOS would give 8 KiB. */
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
	if ((portable->reader = fork()) == 0) {
		process_detach(process, ends[1]);
		reader_run(ends[1]);
	}
	close(ends[1]);
	source->descriptors[source->descriptor_count++] = portable->line = ends[0];
	return portable->reader < 0 ? error_set(err, "%s", strerror(errno)) : 0;
}

/* Frames from before all is open belong to no run, so they are let go. */
static int
open_first(struct portable *portable, struct error *err)
{
	const struct interfaces *host = &portable->monitor.host;
	const struct error *failure = NULL;

	if (portable->has_all_device) {
		opening_of(portable, 0)->state = ORDERED;
		portable->unanswered++;
		if (order(portable, &(struct reader_order){.what = ORDER_OPEN_ALL}, err) != 0)
			return -1;
	}
	while (open_next_interface(portable, err) == 0) {
		if (portable->unanswered == 0) {
			portable->started = true;
			break;
		}
		if (receive(portable, 0, err) < 0 || take_reports(portable, err) != 0)
			return -1;
	}
	/* If none could be opened, the cause is not one interface's. */
	for (size_t i = 0; portable->started && !portable->has_all_device && i < host->count; i++) {
		const struct opening *opening = opening_of(portable, host->devices[i]->state.index);

		if (opening->state == OPEN)
			return 0;
		if (opening->why.text[0] != '\0')
			failure = &opening->why;
	}
	if (failure != NULL)
		return error_set(err, "%s", failure->text);
	return portable->started ? 0 : -1;
}

static struct source *
open_kind(const struct source_kind *kind, bool has_all_device, const struct source_request *request,
    struct error *err)
{
	struct portable *portable = mem_alloc(sizeof *portable);

	*portable = (struct portable){
	    .has_all_device = has_all_device, .line = -1, .openings = MAP_OF(struct opening)};
	monitor_init(&portable->monitor, kind, request);
	portable->monitor.coverage.uncounted = true;
	portable->monitor.solicited = &portable->solicited;
	buffer_reserve(&portable->inbox, INBOX_SIZE);
	newly_withheld(portable);
	if (start_reader(portable, request->process, err) == 0 &&
	    monitor_follow(&portable->monitor, &posix_topology, err) == 0 &&
	    open_first(portable, err) == 0)
		return &portable->monitor.source;
	error_prefix(err, "starting the capture");
	close_portable(&portable->monitor.source);
	return NULL;
}

extern const struct source_kind portable_source, per_interface_source;

static struct source *
open_portable(const struct source_request *request, struct error *err)
{
	return open_kind(&portable_source, host_native.all_device != NULL, request, err);
}

static struct source *
open_per_interface(const struct source_request *request, struct error *err)
{
	return open_kind(&per_interface_source, false, request, err);
}

const struct source_kind portable_source = {.name = "portable",
    .open = open_portable,
    .service = service,
    .describe = describe,
    .close = close_portable,
    .begin_check = begin_check,
    .relabel = monitor_relabel};

const struct source_kind per_interface_source = {.name = "per-interface",
    .open = open_per_interface,
    .service = service,
    .describe = describe,
    .close = close_portable,
    .begin_check = begin_check,
    .relabel = monitor_relabel};
