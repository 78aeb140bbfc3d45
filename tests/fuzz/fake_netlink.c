#include "tests/fuzz/fake_netlink.h"

#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include "sensor/base/memory.h"

struct mnl_socket {
	bool blocking; /* only dumps are read that way */
};

static struct cursor *playing;

void
fake_netlink_play(struct cursor *script)
{
	playing = script;
}

struct nlmsghdr *
fake_netlink_next(struct cursor *script)
{
	struct nlmsghdr *message;
	struct cursor payload;
	uint16_t type;
	size_t size;

	if (!cur_u16(script, &type) || !cur_vector(script, 2, &payload)) {
		script->left = 0;
		return NULL;
	}
	/* The kernel pads every message. */
	size = NLMSG_SPACE(payload.left);
	message = mem_zeroed(1, size);
	*message = (struct nlmsghdr){.nlmsg_len = (uint32_t)size, .nlmsg_type = type};
	memcpy(message + 1, payload.at, payload.left);
	return message;
}

ssize_t
mnl_socket_recvfrom(const struct mnl_socket *nl, void *buf, size_t siz)
{
	static const struct nlmsghdr done = {.nlmsg_len = sizeof done, .nlmsg_type = NLMSG_DONE};
	struct nlmsghdr *next = fake_netlink_next(playing);
	const struct nlmsghdr *message = next;
	ssize_t size = -1;

	ASAN_UNPOISON_MEMORY_REGION(buf, siz);
	if (message == NULL || message->nlmsg_type == SCRIPT_PAUSE)
		message = nl->blocking ? &done : NULL;
	if (message == NULL) {
		errno = EAGAIN;
	} else if (message->nlmsg_type == SCRIPT_OVERRUN || message->nlmsg_len > siz) {
		errno = ENOBUFS;
	} else {
		size = message->nlmsg_len;
		memcpy(buf, message, message->nlmsg_len);
		/* A read past the message would otherwise stay unseen in the caller's buffer. */
		ASAN_POISON_MEMORY_REGION((char *)buf + size, siz - (size_t)size);
	}
	free(next);
	return size;
}

struct mnl_socket *
mnl_socket_open2(int bus, int flags)
{
	struct mnl_socket *nl = mem_alloc(sizeof *nl);

	(void)bus;
	nl->blocking = !(flags & SOCK_NONBLOCK);
	return nl;
}

int
mnl_socket_close(struct mnl_socket *nl)
{
	free(nl);
	return 0;
}

int
mnl_socket_get_fd(const struct mnl_socket *nl)
{
	(void)nl;
	return -1;
}

int
mnl_socket_bind(struct mnl_socket *nl, unsigned int groups, pid_t pid)
{
	(void)nl;
	(void)groups;
	(void)pid;
	return 0;
}

int
mnl_socket_setsockopt(const struct mnl_socket *nl, int type, void *buf, socklen_t len)
{
	(void)nl;
	(void)type;
	(void)buf;
	(void)len;
	return 0;
}

ssize_t
mnl_socket_sendto(const struct mnl_socket *nl, const void *req, size_t siz)
{
	(void)nl;
	(void)req;
	return (ssize_t)siz;
}
