/* Netlink sockets, through libmnl. */
#include "sensor/tap/nlsocket.h"

#include <errno.h>
#include <linux/sock_diag.h>

enum { REPLY_SIZE = 8192 };

struct mnl_socket *
nlsocket_open(int protocol, unsigned groups, size_t buffer_size)
{
	struct mnl_socket *socket = mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK);
	int size = (int)buffer_size, on = 1, fd;

	if (socket == NULL)
		return NULL;
	fd = mnl_socket_get_fd(socket);
	if (size > 0 && setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size) < 0)
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
	/* A refusal need not quote the whole request. */
	mnl_socket_setsockopt(socket, NETLINK_CAP_ACK, &on, sizeof on);
	if (mnl_socket_bind(socket, groups, MNL_SOCKET_AUTOPID) < 0) {
		nlsocket_close(socket);
		return NULL;
	}
	return socket;
}

void
nlsocket_close(struct mnl_socket *socket)
{
	int cause = errno;

	if (socket != NULL)
		mnl_socket_close(socket);
	errno = cause;
}

int
nlsocket_ask(
    struct mnl_socket *socket, const void *requests, size_t size, mnl_cb_t reply, void *context)
{
	_Alignas(struct nlmsghdr) char buffer[REPLY_SIZE];
	ssize_t got;
	int refusal = 0;

	if (mnl_socket_sendto(socket, requests, size) < 0)
		return -1;
	while ((got = mnl_socket_recvfrom(socket, buffer, sizeof buffer)) > 0)
		if (mnl_cb_run(buffer, (size_t)got, 0, 0, reply, context) < 0 && refusal == 0)
			refusal = errno;
	if (refusal != 0)
		errno = refusal;
	return refusal == 0 && errno == EAGAIN ? 0 : -1;
}

uint32_t
nlsocket_drops(const struct mnl_socket *socket)
{
	uint32_t counters[SK_MEMINFO_VARS] = {0};
	socklen_t size = sizeof counters;

	getsockopt(mnl_socket_get_fd(socket), SOL_SOCKET, SO_MEMINFO, counters, &size);
	return counters[SK_MEMINFO_DROPS];
}
