/* The kinds of ICMP message, with the same names for both families. */
#ifndef SENSOR_WIRE_ICMP_H
#define SENSOR_WIRE_ICMP_H

#include "sensor/wire/packet.h"

enum icmp_kind { ICMP_NONE, ICMP_ECHO_REQUEST, ICMP_ECHO_REPLY, ICMP_ERROR, ICMP_LINK, ICMP_OTHER };

enum {
	MLD_QUERY = 130,
	MLD_REPORT = 131,
	MLD_DONE = 132,
	ND_ROUTER_SOLICIT = 133,
	ND_ROUTER_ADVERT = 134,
	ND_NEIGHBOUR_SOLICIT = 135,
	ND_NEIGHBOUR_ADVERT = 136,
	MLD_REPORT_2 = 143,
};

static inline enum icmp_kind
icmp_kind(const struct packet *packet)
{
	uint8_t type = packet->icmp_type;

	if (packet->proto != PROTO_ICMP || packet->malformed || packet->header_cut)
		return ICMP_NONE;
	if (packet->src.family == ADDR_V4) {
		if (type == 8 || type == 0)
			return type == 8 ? ICMP_ECHO_REQUEST : ICMP_ECHO_REPLY;
		return type == 3 || type == 5 || type == 11 || type == 12 ? ICMP_ERROR : ICMP_OTHER;
	}
	if (type == 128 || type == 129)
		return type == 128 ? ICMP_ECHO_REQUEST : ICMP_ECHO_REPLY;
	if (type >= 1 && type <= 4)
		return ICMP_ERROR;
	return (type >= MLD_QUERY && type <= ND_NEIGHBOUR_ADVERT) || type == MLD_REPORT_2
	    ? ICMP_LINK
	    : ICMP_OTHER;
}

#endif
