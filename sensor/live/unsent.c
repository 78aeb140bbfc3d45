#include "sensor/live/unsent.h"

#include <linux/gen_stats.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>

#include "sensor/base/addr.h"
#include "sensor/live/netlink.h"

/* FIN-WAIT-1, LAST-ACK and CLOSING, as the kernel numbers them. */
enum { CLOSING_STATES = 1 << 4 | 1 << 9 | 1 << 11, SOCKETS_MAX = 65536 };

struct search {
	const struct map *known;
	struct map found;
};

static bool
is_on_loopback(const struct inet_diag_msg *socket)
{
	struct cursor bytes = cur_make(socket->id.idiag_dst, sizeof socket->id.idiag_dst);
	struct addr peer;

	return addr_read(&bytes, socket->idiag_family == AF_INET ? ADDR_V4 : ADDR_V6, &peer) &&
	    addr_is_loopback(&peer);
}

static int
take_socket(const struct nlmsghdr *message, void *context)
{
	struct search *search = context;
	struct inet_diag_msg socket;
	struct cursor attributes, value;
	struct tcp_info info = {0};
	const size_t key_size = sizeof socket.id.idiag_cookie;

	if (!netlink_split(message, &socket, sizeof socket, &attributes) ||
	    socket.idiag_inode != 0 || is_on_loopback(&socket))
		return MNL_CB_OK;
	value = netlink_attribute(attributes, INET_DIAG_INFO);
	/* The FIN counts as a byte. With room to send and nothing in flight, a firewall holds it.
	 */
	if (cur_copy(&value, &info, LESSER(value.left, sizeof info)) &&
	    info.tcpi_notsent_bytes > 1 &&
	    (info.tcpi_unacked > 0 || info.tcpi_snd_wnd < info.tcpi_snd_mss) &&
	    search->found.count < SOCKETS_MAX &&
	    map_find(search->known, socket.id.idiag_cookie, key_size) == NULL)
		map_add(&search->found, socket.id.idiag_cookie, key_size, NULL);
	return MNL_CB_OK;
}

static struct map
find_sockets(const struct map *known)
{
	static const uint8_t families[] = {AF_INET, AF_INET6};
	struct search search = {.known = known};

	for (size_t i = 0; i < COUNT_OF(families); i++) {
		struct inet_diag_req_v2 request = {.sdiag_family = families[i],
		    .sdiag_protocol = IPPROTO_TCP,
		    .idiag_ext = 1 << (INET_DIAG_INFO - 1),
		    .idiag_states = CLOSING_STATES};

		netlink_dump(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY,
		    cur_make(&request, sizeof request), take_socket, &search);
	}
	return search.found;
}

static int
take_queue(const struct nlmsghdr *message, void *queued)
{
	struct cursor attributes, value;
	struct gnet_stats_queue stats;
	struct tcmsg header;

	if (!netlink_split(message, &header, sizeof header, &attributes))
		return MNL_CB_OK;
	value = netlink_attribute(netlink_attribute(attributes, TCA_STATS2), TCA_STATS_QUEUE);
	if (cur_copy(&value, &stats, sizeof stats) && stats.qlen > 0)
		*(bool *)queued = true;
	return MNL_CB_OK;
}

bool
unsent_queued(const struct unsent_before *before)
{
	struct tcmsg request = {0};
	bool queued = false;

	if (!before->queued)
		netlink_dump(NETLINK_ROUTE, RTM_GETQDISC, cur_make(&request, sizeof request),
		    take_queue, &queued);
	return queued;
}

void
unsent_note_before(struct unsent_before *before)
{
	before->sockets = find_sockets(&before->sockets);
	before->queued = unsent_queued(before);
}

size_t
unsent_connections(const struct unsent_before *before)
{
	struct map found = find_sockets(&before->sockets);
	size_t count = found.count;

	map_free(&found, NULL);
	return count;
}

void
unsent_free(struct unsent_before *before)
{
	map_free(&before->sockets, NULL);
}
