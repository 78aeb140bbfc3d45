/* A frame taken apart, from the link header to the transport payload. It points into the frame. */
#ifndef SENSOR_WIRE_PACKET_H
#define SENSOR_WIRE_PACKET_H

#include "sensor/base/addr.h"
#include "sensor/wire/frame.h"
#include "sensor/wire/proto.h"

enum { MAC_SIZE = 6 };
enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PSH = 8, TCP_ACK = 16, TCP_URG = 32 };

/* What the link header and the container say about a frame. */
struct link_facts {
	enum direction direction;
	bool loopback;       /* it says that the interface is a loopback */
	bool real_interface; /* it says that the interface is not one */
	bool deep_tags;      /* more tags or labels than link upkeep ever has */
	bool other_host;     /* overheard on its way to someone else */
	enum { PF_NONE, PF_PASS, PF_BLOCK, PF_OTHER } pf;
	bool pf_overruled; /* blocked under a pass rule, which may have logged it as passed first */
	bool ppp;
	uint8_t ppp_size;       /* of its header, if IP is behind it */
	const uint8_t *src_mac; /* both NULL unless the frame has an Ethernet header */
	const uint8_t *dst_mac;
	char interface[24];   /* from pflog or PKTAP; otherwise "" */
	struct sender sender; /* from pflog, PKTAP or NFLOG */
};

struct packet {
	struct link_facts link;
	uint32_t proto;
	struct addr src,
	    dst; /* for ARP, the sender's and the target's; else ADDR_NONE without IP */
	uint8_t hop_limit;

	bool malformed;       /* a header is too short or contradicts itself */
	bool header_cut;      /* the snap length fell inside the headers */
	bool unusual_options; /* room for cargo in tags, options or headers around the transport */

	/* A fragment's transport fields are set only if it is the first and holds them. */
	bool fragment, more_fragments;
	uint32_t ip_id, fragment_offset;
	uint8_t fragment_proto; /* the first header of the datagram that it is part of */

	bool has_ports;
	uint16_t src_port, dst_port;
	uint32_t seq, ack;
	uint8_t tcp_flags;
	uint8_t icmp_type, icmp_code;
	uint16_t icmp_id;

	struct cursor network; /* from the network header to the end of the frame */
	struct cursor
	    transport; /* from the transport header on; a fragment's share of the datagram */
	struct cursor payload; /* what was captured above the transport header */
	struct cursor trailer; /* what follows the IP packet in the frame */
	uint32_t missing;      /* bytes of `transport` that were sent but not captured */
};

bool packet_link_supported(uint32_t link_type);
/* Never fails: what cannot be read is marked, and the fields before it are still set. */
void packet_decode(const struct frame *frame, struct packet *out);
/* Makes a decoded frame of PPP what it was to the first edition of the parsers: unreadable. */
void packet_forget_ppp(const struct frame *frame, struct packet *packet);
/* Turns the first fragment's packet into that of the datagram, given the joined fragments. */
void packet_decode_reassembled(struct packet *packet, struct cursor joined, uint32_t missing);

#endif
