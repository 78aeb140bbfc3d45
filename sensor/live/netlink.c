#include "sensor/live/netlink.h"

#include <errno.h>
#include <stdlib.h>

#include "sensor/base/memory.h"

/* A dump is interrupted when its list changes meanwhile. */
enum { DUMP_TRIES = 20 };

struct mnl_socket *
netlink_open(int bus, int flags)
{
	struct mnl_socket *socket = mnl_socket_open2(bus, SOCK_CLOEXEC | flags);

	if (socket == NULL || mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID) == 0)
		return socket;
	mnl_socket_close(socket);
	return NULL;
}

static int
dump_once(int bus, uint16_t type, struct cursor request, mnl_cb_t take, void *context)
{
	struct mnl_socket *socket = netlink_open(bus, 0);
	int status, cause, strict = 1;
	struct nlmsghdr *header;
	void *buffer;

	if (socket == NULL)
		return -1;
	/* Without this, the kernel passes over the attributes of a request. */
	mnl_socket_setsockopt(socket, NETLINK_GET_STRICT_CHK, &strict, sizeof strict);
	buffer = mem_alloc(NETLINK_BUFFER_SIZE);
	header = mnl_nlmsg_put_header(buffer);
	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	memcpy(mnl_nlmsg_put_extra_header(header, request.left), request.at, request.left);
	status = mnl_socket_sendto(socket, header, header->nlmsg_len) < 0 ? -1 : MNL_CB_OK;
	while (status == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(socket, buffer, NETLINK_BUFFER_SIZE);

		status = size < 0 ? -1 : mnl_cb_run(buffer, (size_t)size, 0, 0, take, context);
	}
	cause = errno;
	free(buffer);
	mnl_socket_close(socket);
	errno = cause;
	return status;
}

int
netlink_dump(int bus, uint16_t type, struct cursor request, mnl_cb_t take, void *context)
{
	for (int i = 0; i < DUMP_TRIES; i++) {
		if (dump_once(bus, type, request, take, context) == 0)
			return 0;
		if (errno != EINTR)
			break;
	}
	return -1;
}

bool
netlink_split(const struct nlmsghdr *message, void *header, size_t size, struct cursor *attributes)
{
	*attributes = cur_make(mnl_nlmsg_get_payload(message), mnl_nlmsg_get_payload_len(message));
	if (!cur_copy(attributes, header, size))
		return false;
	cur_take_up_to(attributes, -size % NLA_ALIGNTO);
	return true;
}

struct cursor
netlink_attribute(struct cursor attributes, uint16_t type)
{
	struct nlattr header;
	struct cursor value;

	while (cur_copy(&attributes, &header, sizeof header) && header.nla_len >= sizeof header &&
	    cur_take(&attributes, header.nla_len - sizeof header, &value)) {
		if ((header.nla_type & NLA_TYPE_MASK) == type)
			return value;
		cur_take_up_to(&attributes, -value.left % NLA_ALIGNTO);
	}
	return cur_make(NULL, 0);
}

uint32_t
netlink_u32(struct cursor attributes, uint16_t type)
{
	struct cursor value = netlink_attribute(attributes, type);
	uint32_t number;

	return cur_copy(&value, &number, sizeof number) ? number : 0;
}

const char *
netlink_text(struct cursor attributes, uint16_t type)
{
	struct cursor value = netlink_attribute(attributes, type), text;

	return cur_until(&value, '\0', &text) ? (const char *)text.at : "";
}
