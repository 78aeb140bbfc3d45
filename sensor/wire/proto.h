/* One number for every protocol: IP protocols as they are, frame types above PROTO_ETHER. */
#ifndef SENSOR_WIRE_PROTO_H
#define SENSOR_WIRE_PROTO_H

#include "sensor/base/common.h"

enum {
	PROTO_ICMP = 1, /* of both families */
	PROTO_IGMP = 2,
	PROTO_TCP = 6,
	PROTO_UDP = 17,
	PROTO_DCCP = 33,
	PROTO_SCTP = 132,
	PROTO_UDPLITE = 136,
	PROTO_ETHER = 0x10000,
	PROTO_LLC = PROTO_ETHER | 0x0004, /* 802.3 frames, which have a length and no type */
	PROTO_ARP = PROTO_ETHER | 0x0806,
	PROTO_IPV4 = PROTO_ETHER | 0x0800, /* only when the IP header cannot be read */
	PROTO_IPV6 = PROTO_ETHER | 0x86dd,
};

enum { PROTO_TEXT_SIZE = 8 };

bool proto_has_ports(uint32_t proto);
/* A name, a decimal IP protocol, or a frame type such as 0x88b5. May return `out`. */
const char *proto_format(uint32_t proto, char out[PROTO_TEXT_SIZE]);
/* Reads the same three forms, in any letter case. */
MUST_CHECK bool proto_parse(const char *text, uint32_t *out);

#endif
