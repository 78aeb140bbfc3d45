/*
 * pace-udp ADDRESS PORT RATE SECONDS: sends small datagrams at a steady rate, and prints how many.
 */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "sensor/base/timestamp.h"

enum { BURST = 50, DATAGRAM_SIZE = 64, SECONDS_MAX = 60 };

static int
connect_to(const char *address, const char *port)
{
	struct addrinfo wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM}, *found;
	int fd;

	if (getaddrinfo(address, port, &wanted, &found) != 0)
		return -1;
	fd = socket(found->ai_family, SOCK_DGRAM, 0);
	if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) != 0)
		fd = -1;
	freeaddrinfo(found);
	return fd;
}

int
main(int argc, char **argv)
{
	static char datagram[DATAGRAM_SIZE];
	struct iovec whole = {datagram, sizeof datagram};
	struct mmsghdr burst[BURST] = {0};
	int fd = argc == 5 ? connect_to(argv[1], argv[2]) : -1;
	int64_t start = timestamp_monotonic(), rate, duration, elapsed = 0, sent = 0;

	if (fd < 0) {
		fputs("usage: pace-udp ADDRESS PORT RATE SECONDS, with a reachable address\n",
		    stderr);
		return 2;
	}
	rate = strtol(argv[3], NULL, 10);
	duration = LESSER(strtol(argv[4], NULL, 10), SECONDS_MAX) * SECOND;
	for (size_t i = 0; i < BURST; i++)
		burst[i].msg_hdr = (struct msghdr){.msg_iov = &whole, .msg_iovlen = 1};
	for (; elapsed < duration; elapsed = timestamp_monotonic() - start) {
		int count = sent * SECOND <= elapsed * rate ? sendmmsg(fd, burst, BURST, 0) : 0;

		if (count > 0)
			sent += count;
		else
			nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
	}
	printf("%lld\n", (long long)sent);
	return 0;
}
