#include "sensor/wire/proto.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Our own list and not /etc/protocols, so that every host writes the same text. */
static const struct {
	uint32_t proto;
	const char *name;
} names[] = {
    {PROTO_TCP, "tcp"},
    {PROTO_UDP, "udp"},
    {PROTO_ICMP, "icmp"},
    {PROTO_IGMP, "igmp"},
    {4, "ipip"},
    {PROTO_DCCP, "dccp"},
    {41, "6in4"},
    {47, "gre"},
    {50, "esp"},
    {51, "ah"},
    {89, "ospf"},
    {112, "vrrp"},
    {PROTO_SCTP, "sctp"},
    {PROTO_UDPLITE, "udplite"},
    {PROTO_LLC, "llc"},
    {PROTO_ARP, "arp"},
    {PROTO_IPV4, "ipv4"},
    {PROTO_IPV6, "ipv6"},
    {PROTO_ETHER | 0x8035, "rarp"},
    {PROTO_ETHER | 0x8809, "lacp"},
    {PROTO_ETHER | 0x888e, "eapol"},
    {PROTO_ETHER | 0x88cc, "lldp"},
};

bool
proto_has_ports(uint32_t proto)
{
	return proto == PROTO_TCP || proto == PROTO_UDP || proto == PROTO_SCTP ||
	    proto == PROTO_DCCP || proto == PROTO_UDPLITE;
}

const char *
proto_format(uint32_t proto, char out[PROTO_TEXT_SIZE])
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (names[i].proto == proto)
			return names[i].name;
	snprintf(out, PROTO_TEXT_SIZE, proto >= PROTO_ETHER ? "0x%04x" : "%u", proto & 0xffff);
	return out;
}

bool
proto_parse(const char *text, uint32_t *out)
{
	bool hex = strncasecmp(text, "0x", 2) == 0;
	const char *digits = hex ? text + 2 : text;
	unsigned long number = strtoul(digits, NULL, hex ? 16 : 10);

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcasecmp(names[i].name, text) == 0) {
			*out = names[i].proto;
			return true;
		}
	if (*digits == '\0' || number > (hex ? 0xffffU : 0xffU) ||
	    digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")] != '\0')
		return false;
	*out = (uint32_t)number | (hex ? PROTO_ETHER : 0);
	return true;
}
