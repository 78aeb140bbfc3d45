#include "sensor/live/monitor.h"

#include <errno.h>
#include <pcap/sll.h>
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "sensor/live/bypass.h"
#include "sensor/live/clock.h"
#include "sensor/live/coverage.h"
#include "sensor/live/ring.h"
#include "sensor/live/topology.h"

enum { DETAIL_SIZE = 160 };
/* The tap asks for an interface's name once a block is decided, which may be after it has gone. */
#define GONE_KEPT (2 * SECOND)

struct monitor {
	struct monitor_sink sink;
	struct interfaces host;
	struct coverage coverage;
	struct topology *topology;
	struct ring *ring;
	FILE *counters;
	size_t own_told, neighbours_told;
	struct clock_reading clock; /* at the start of the latest check */
	int64_t checked_until;
	bool checking, dropped_lately;
};

static void
report_gap(
    struct monitor *monitor, const char *kind, uint64_t count, const char *name, const char *what)
{
	char detail[DETAIL_SIZE];

	snprintf(detail, sizeof detail, "%s %s", name, what);
	monitor->sink.gap(monitor->sink.context, kind, count, detail);
}

static void
tell_prefixes(struct monitor *monitor)
{
	const struct interfaces *host = &monitor->host;
	const struct monitor_sink *sink = &monitor->sink;

	while (monitor->own_told < host->own.count)
		sink->own_prefix(sink->context, &host->own.items[monitor->own_told++]);
	while (monitor->neighbours_told < host->neighbours.count)
		sink->link_prefix(
		    sink->context, &host->neighbours.items[monitor->neighbours_told++]);
}

static void
on_changed(void *context)
{
	struct monitor *monitor = context;

	coverage_update(&monitor->coverage, &monitor->host);
	tell_prefixes(monitor);
}

/*
 * One that is down or deleted can send nothing. One that was moved away can, unseen, unless it is a
 * veth whose other end stays here.
 */
static void
on_gone(void *context, struct device *device, bool moved)
{
	bool leads_back = device->state.kind == KIND_VETH && !device->state.reaches_out;

	if (moved && !leads_back && device_is_watched(device))
		report_gap(context, "interface-moved", 1, device->state.name,
		    "was moved to another network namespace, where it cannot be watched");
}

static void
on_overrun(void *context)
{
	report_gap(context, "interface-changes", 1, "interfaces",
	    "changed faster than the sensor could follow");
}

struct monitor *
monitor_open(
    const struct interface_choice *choice, const struct monitor_sink *sink, struct error *err)
{
	struct monitor *monitor = mem_zeroed(1, sizeof *monitor);
	struct topology_listener listener = {monitor, on_changed, on_gone, on_overrun};

	monitor->sink = *sink;
	monitor->clock = clock_read();
	monitor->checked_until = monitor->clock.wall;
	interfaces_init(&monitor->host, choice);
	/* The ring comes first, so that each frame that the counters go on to count is in it. */
	if ((monitor->counters = fopen("/proc/net/dev", "re")) == NULL) {
		error_set(err, "/proc/net/dev: %s; live capture needs /proc", strerror(errno));
	} else if ((monitor->ring = ring_open(err)) != NULL &&
	    (monitor->topology = topology_open(&monitor->host, &listener, err)) != NULL) {
		coverage_update(&monitor->coverage, &monitor->host);
		return monitor;
	}
	monitor_close(monitor);
	return NULL;
}

void
monitor_descriptors(const struct monitor *monitor, int out[MONITOR_DESCRIPTORS])
{
	out[0] = ring_fd(monitor->ring);
	out[1] = topology_fd(monitor->topology);
}

/* An interface may have come up since the changes were last read. */
static struct device *
find_device(struct monitor *monitor, uint32_t index)
{
	struct device *device = interfaces_find(&monitor->host, index);
	struct device_state state = {.index = index, .up = true};
	struct error ignored; /* the next monitor_service meets it again */

	if (device != NULL && device->was_up)
		return device;
	topology_read(monitor->topology, &ignored);
	if ((device = interfaces_find(&monitor->host, index)) != NULL)
		return device;
	/* It came and went unnoticed. With nothing known of it, it is judged like any other. */
	snprintf(state.name, sizeof state.name, "if%u", index);
	device = interfaces_set_device(&monitor->host, &state);
	interfaces_settle(&monitor->host, timestamp_now());
	on_changed(monitor);
	if (device->role != DEVICE_EDGE)
		report_gap(monitor, "interface-changes", 1, "an interface",
		    "was gone before its name could be read");
	return device;
}

/*
 * Changes carry no time, so a port that has become a guest's is still an edge for all frames up to
 * when that was read. But a frame to or from the guests' network shows that it came later.
 */
static enum device_role
role_for(const struct monitor *monitor, const struct device *device, const struct frame *frame,
    const struct addr *far_end)
{
	enum device_role role = device_role_at(device, frame->time);

	if (role == DEVICE_EDGE && device->role == DEVICE_INNER &&
	    interfaces_is_on_bridge(&monitor->host, device, far_end))
		return DEVICE_INNER;
	return role;
}

/* A socket that is bound to a bridge, or a raw one, needs no route to send beyond its guests. */
static bool
is_beyond_guests(struct monitor *monitor, const struct device *bridge, const struct packet *packet)
{
	const struct addr *to = &packet->dst;
	struct error ignored; /* the next monitor_service meets it again */

	if (packet->proto >= PROTO_ETHER || to->family == ADDR_NONE || addr_is_multicast(to) ||
	    addr_is_link_scope(to) || interfaces_is_on_bridge(&monitor->host, bridge, to))
		return false;
	/* Its route may have come since the changes were last read. */
	topology_read(monitor->topology, &ignored);
	return !interfaces_is_on_bridge(&monitor->host, bridge, to);
}

static enum passage
inner_passage(struct monitor *monitor, const struct device *device, const struct spot *spot,
    const struct packet *packet)
{
	/* Each frame enters the bridge once: from the host above, or from a port. */
	if (spot->sent != (device->state.kind == KIND_BRIDGE))
		return PASSAGE_UNKNOWN;
	if (spot->sent && is_beyond_guests(monitor, device, packet))
		return PASSAGE_OUT;
	/* What a guest exchanges with the outside is judged where it crosses. */
	return interfaces_is_local(&monitor->host, device, &packet->src) &&
	        interfaces_is_local(&monitor->host, device, &packet->dst)
	    ? PASSAGE_LOOPBACK
	    : PASSAGE_UNKNOWN;
}

/* PASSAGE_UNKNOWN for a frame that is not to be handed on. */
static enum passage
passage_of(struct monitor *monitor, const struct device *device, const struct frame *frame,
    const struct spot *spot, const struct packet *packet)
{
	switch (role_for(monitor, device, frame, spot->sent ? &packet->dst : &packet->src)) {
	case DEVICE_EDGE:
		if (spot->sent)
			return PASSAGE_OUT;
		return spot->overheard && !device->carries_others ? PASSAGE_FOREIGN : PASSAGE_IN;
	case DEVICE_GUEST:
		return spot->sent == device->state.guests_own ? PASSAGE_OUT : PASSAGE_IN;
	case DEVICE_LOOPBACK:
		return PASSAGE_LOOPBACK;
	case DEVICE_INNER:
		return inner_passage(monitor, device, spot, packet);
	default:
		return PASSAGE_UNKNOWN;
	}
}

static void
take_frame(void *context, struct frame *frame, const struct spot *spot)
{
	struct monitor *monitor = context;
	struct device *device = find_device(monitor, spot->index);
	enum passage passage;
	struct packet packet;

	if (spot->sent)
		bypass_saw(device, frame->length);
	if (device_role_at(device, frame->time) == DEVICE_SKIPPED)
		return;
	frame->interface = device->state.name;
	packet_decode(frame, &packet);
	if ((passage = passage_of(monitor, device, frame, spot, &packet)) == PASSAGE_UNKNOWN)
		return;
	frame->direction = passage == PASSAGE_OUT ? DIRECTION_OUT : DIRECTION_IN;
	monitor->sink.frame(monitor->sink.context, frame, &packet, passage);
}

void
monitor_relabel(const struct frame *frame, enum passage passage)
{
	/*
	 * libpcap builds this header itself, in memory that is ours while the frame is handed on.
	 */
	uint8_t *header = (uint8_t *)frame->data, *type;

	if (frame->link_type != LINK_SLL2 || frame->captured < SLL2_HDR_LEN)
		return;
	memset(header + offsetof(struct sll2_header, sll2_if_index), 0, sizeof(uint32_t));
	type = header + offsetof(struct sll2_header, sll2_pkttype);
	if (passage == PASSAGE_OUT || passage == PASSAGE_FIREWALL)
		*type = LINUX_SLL_OUTGOING;
	else if (passage != PASSAGE_FOREIGN && *type >= LINUX_SLL_OTHERHOST)
		*type = LINUX_SLL_HOST;
}

static void
end_check(struct monitor *monitor)
{
	uint32_t dropped = ring_dropped(monitor->ring);
	int64_t now = timestamp_monotonic();

	if (dropped > 0)
		monitor->sink.dropped(monitor->sink.context, dropped);
	for (size_t i = 0; i < monitor->host.count; i++) {
		struct device *device = monitor->host.devices[i];
		uint64_t missed =
		    device->gone_at < monitor->clock.wall ? bypass_settle(device, now) : 0;

		/* Frames that the ring dropped are missing too, and have their own gap. */
		if (missed > 0 && device->role == DEVICE_EDGE && dropped == 0 &&
		    !monitor->dropped_lately)
			report_gap(monitor, "capture-bypassed", missed, device->state.name,
			    "sent frames that went around the capture, as with "
			    "PACKET_QDISC_BYPASS or XDP");
	}
	monitor->dropped_lately = dropped > 0;
	interfaces_forget(&monitor->host, monitor->clock.wall - GONE_KEPT);
	monitor->checked_until = monitor->clock.wall;
	monitor->checking = false;
}

int
monitor_service(struct monitor *monitor, struct error *err)
{
	tell_prefixes(monitor);
	if (topology_read(monitor->topology, err) != 0 ||
	    ring_read(monitor->ring, take_frame, monitor, err) < 0)
		return -1;
	if (ring_passed_mark(monitor->ring))
		end_check(monitor);
	return 0;
}

int
monitor_begin_check(struct monitor *monitor, struct error *err)
{
	struct clock_reading clock;
	int64_t step;

	if (monitor->checking)
		return 0;
	if (topology_read(monitor->topology, err) != 0)
		return -1;
	clock = clock_read();
	if ((step = clock_step(&monitor->clock, &clock)) != 0)
		report_gap(monitor, "clock-step", 1,
		    step > 0 ? "the clock was set forward," : "the clock was set back,",
		    "so flows may have been split and blocked attempts misjudged");
	monitor->clock = clock;
	bypass_sample(&monitor->host, monitor->counters);
	monitor->checking = true;
	return ring_mark(monitor->ring, err);
}

bool
monitor_is_checking(const struct monitor *monitor)
{
	return monitor->checking;
}

int64_t
monitor_checked_until(const struct monitor *monitor)
{
	return monitor->checked_until;
}

const struct interfaces *
monitor_interfaces(const struct monitor *monitor)
{
	return &monitor->host;
}

void
monitor_describe(const struct monitor *monitor, struct buffer *out)
{
	coverage_describe(&monitor->coverage, out);
}

size_t
monitor_revision(const struct monitor *monitor)
{
	return monitor->coverage.revision;
}

void
monitor_close(struct monitor *monitor)
{
	if (monitor == NULL)
		return;
	ring_close(monitor->ring);
	topology_close(monitor->topology);
	if (monitor->counters != NULL)
		fclose(monitor->counters);
	coverage_free(&monitor->coverage);
	interfaces_free(&monitor->host);
	free(monitor);
}
