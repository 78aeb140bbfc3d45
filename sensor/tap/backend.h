/* The two ways in which netfilter hands a packet to a program. */
#ifndef SENSOR_TAP_BACKEND_H
#define SENSOR_TAP_BACKEND_H

#include <libnftnl/rule.h>

#include "sensor/tap/nlsocket.h"
#include "sensor/tap/sighting.h"

/* A channel is a log group, or the first of SIGHTING_KINDS queues. */
struct backend {
	const char *name;
	bool holds_packets; /* until they are read */
	/* Fails, with errno set, if the channel is someone else's. */
	int (*bind)(struct mnl_socket *socket, uint16_t channel);
	/* Ends the rule with the expression that reports a packet as being of this kind. */
	void (*report)(struct nftnl_rule *rule, uint16_t channel, unsigned kind);
	/* Lets the packet go on, and fills in all but the times. False if it is no report. */
	bool (*read)(
	    struct mnl_socket *socket, const struct nlmsghdr *message, struct sighting *out);
};

extern const struct backend nflog_backend, nfqueue_backend;

/* A 32-bit attribute in network order, or 0 if it is missing. */
static inline uint32_t
backend_u32(const struct nlattr *attribute)
{
	struct cursor cur = attribute == NULL
	    ? cur_make(NULL, 0)
	    : cur_make(mnl_attr_get_payload(attribute), mnl_attr_get_payload_len(attribute));
	uint32_t value;

	return cur_u32(&cur, &value) ? value : 0;
}

#endif
