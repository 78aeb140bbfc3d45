#include "sensor/live/ring.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <linux/filter.h>
#include <linux/if_arp.h>

#include "sensor/base/cursor.h"
#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"

/*
 * The snap length is libpcap's largest, and holds a BIG TCP send. It is also the size of a block,
 * and each timeout retires a block, so the reader may stall for five seconds on a quiet host.
 */
enum { SNAP_LENGTH = 256 << 10, RING_SIZE = 128 << 20, TIMEOUT_MILLISECONDS = 10, BATCH = 2048 };

/* libpcap passes over a few kinds of duplicates. A mark that counts one is given up after this. */
#define MARK_PATIENCE SECOND

struct ring {
	pcap_t *pcap;
	uint32_t read, mark; /* counts of frames, which wrap as the kernel's do */
	uint32_t drops, new_drops;
	bool marked;
	int64_t empty_since; /* 0 unless the last read found nothing */
	ring_reader *reader;
	void *context;
};

/* The kernel shows each loopback frame twice. Leaving one out here keeps the counts exact. */
static int
skip_loopback_copies(int fd)
{
	struct sock_filter steps[] = {
	    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_HATYPE)),
	    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_LOOPBACK, 0, 3),
	    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
	    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, LINUX_SLL_OUTGOING, 0, 1),
	    BPF_STMT(BPF_RET | BPF_K, 0),
	    BPF_STMT(BPF_RET | BPF_K, SNAP_LENGTH),
	};
	struct sock_fprog program = {.len = COUNT_OF(steps), .filter = steps};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

static int
activate(pcap_t *pcap, struct error *err)
{
	char why[PCAP_ERRBUF_SIZE];
	int status;

	pcap_set_snaplen(pcap, SNAP_LENGTH);
	pcap_set_buffer_size(pcap, RING_SIZE);
	pcap_set_timeout(pcap, TIMEOUT_MILLISECONDS);
	if ((status = pcap_activate(pcap)) < 0)
		return error_set(err, "%s (%s)", pcap_statustostr(status), pcap_geterr(pcap));
	if (skip_loopback_copies(pcap_fileno(pcap)) != 0)
		return error_set(err, "setting a filter: %s", strerror(errno));
	if (pcap_set_datalink(pcap, DLT_LINUX_SLL2) != 0)
		return error_set(err, "%s; libpcap 1.10 or later is needed", pcap_geterr(pcap));
	return pcap_setnonblock(pcap, 1, why) == 0 ? 0 : error_set(err, "%s", why);
}

struct ring *
ring_open(struct error *err)
{
	struct ring *ring = mem_zeroed(1, sizeof *ring);
	char why[PCAP_ERRBUF_SIZE];

	if ((ring->pcap = pcap_create("any", why)) == NULL)
		error_set(err, "%s", why);
	else if (activate(ring->pcap, err) == 0)
		return ring;
	error_prefix(err, "starting the capture");
	ring_close(ring);
	return NULL;
}

int
ring_fd(const struct ring *ring)
{
	return pcap_get_selectable_fd(ring->pcap);
}

static void
take_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *data)
{
	struct ring *ring = (struct ring *)context;
	struct frame frame = {.time = header->ts.tv_sec * SECOND + header->ts.tv_usec,
	    .data = data,
	    .captured = header->caplen,
	    .length = GREATER(header->len, header->caplen),
	    .link_type = LINK_SLL2};
	struct cursor bytes = cur_make(data, header->caplen);
	struct sll2_header link;

	ring->read++;
	if (cur_copy(&bytes, &link, sizeof link))
		ring->reader(ring->context, &frame,
		    &(struct spot){.index = ntohl(link.sll2_if_index),
		        .sent = link.sll2_pkttype == LINUX_SLL_OUTGOING,
		        .overheard = link.sll2_pkttype == LINUX_SLL_OTHERHOST});
}

static int32_t
left_before_mark(const struct ring *ring)
{
	return (int32_t)(ring->mark - ring->read);
}

int
ring_read(struct ring *ring, ring_reader *reader, void *context, struct error *err)
{
	int most = ring->marked ? LESSER(left_before_mark(ring), BATCH) : BATCH, total = 0;

	ring->reader = reader;
	ring->context = context;
	while (total < most) {
		int count = pcap_dispatch(ring->pcap, most - total, take_frame, (u_char *)ring);

		if (count < 0)
			return error_set(err, "capturing: %s", pcap_geterr(ring->pcap));
		if (count == 0)
			break;
		total += count;
	}
	if (total > 0 || !ring->marked)
		ring->empty_since = 0;
	else if (ring->empty_since == 0)
		ring->empty_since = timestamp_monotonic();
	else if (timestamp_monotonic() - ring->empty_since > MARK_PATIENCE)
		ring->read = ring->mark;
	return total;
}

int
ring_mark(struct ring *ring, struct error *err)
{
	struct pcap_stat stats;

	if (pcap_stats(ring->pcap, &stats) != 0)
		return error_set(
		    err, "reading the capture's counters: %s", pcap_geterr(ring->pcap));
	ring->mark = stats.ps_recv - stats.ps_drop;
	ring->new_drops = stats.ps_drop - ring->drops;
	ring->drops = stats.ps_drop;
	ring->marked = true;
	ring->empty_since = 0;
	if (left_before_mark(ring) < 0)
		ring->read = ring->mark;
	return 0;
}

bool
ring_passed_mark(struct ring *ring)
{
	if (!ring->marked || left_before_mark(ring) > 0)
		return false;
	ring->marked = false;
	return true;
}

uint32_t
ring_dropped(const struct ring *ring)
{
	return ring->new_drops;
}

void
ring_close(struct ring *ring)
{
	if (ring != NULL && ring->pcap != NULL)
		pcap_close(ring->pcap);
	free(ring);
}
