/* Network and transport headers. Checksums are ignored: offload leaves them unfinished. */
#include "sensor/wire/packet.h"

#include "sensor/wire/link.h"

enum { IPV4_HEADER = 20, IPV6_HEADER = 40, TCP_HEADER = 20, UDP_HEADER = 8, ICMP_HEADER = 8 };
enum { IPV4_MORE_FRAGMENTS = 0x2000, IPV4_OFFSET = 0x1fff, IPV4_ROUTER_ALERT = 0x9404 };
enum { NEXT_HOPS = 0, NEXT_ROUTING = 43, NEXT_FRAGMENT = 44, NEXT_AH = 51, NEXT_ICMPV6 = 58 };
enum { NEXT_OPTIONS = 60, OPTION_PAD = 1, OPTION_ROUTER_ALERT = 5, OPTION_JUMBO = 0xc2 };
/* Ethernet's padding and check sequence fit in this. */
enum { USUAL_TRAILER_MAX = 32 };

/* By member: copied whole, a cursor that was just changed is read back through memory, and stalls.
 */
static inline void
cur_store(struct cursor *to, struct cursor from)
{
	to->at = from.at;
	to->left = from.left;
}

/* A header ran past the bytes at hand: either they were not captured, or they were not sent. */
static void
ran_short(struct packet *packet)
{
	if (packet->missing > 0)
		packet->header_cut = true;
	else if (!packet->fragment)
		packet->malformed = true;
}

static bool
read_ports(struct packet *packet, struct cursor *cur)
{
	uint32_t ports;

	if (!cur_u32(cur, &ports))
		return false;
	packet->src_port = (uint16_t)(ports >> 16);
	packet->dst_port = (uint16_t)ports;
	packet->has_ports = true;
	return true;
}

/* Each of these returns the size of the header, or 0 if the fields that give it are not there. */
static size_t
read_tcp(struct packet *packet, struct cursor cur)
{
	uint8_t offset;

	if (!read_ports(packet, &cur) || !cur_u32(&cur, &packet->seq) ||
	    !cur_u32(&cur, &packet->ack) || !cur_u8(&cur, &offset) ||
	    !cur_u8(&cur, &packet->tcp_flags))
		return 0;
	if ((offset >> 4) * 4 < TCP_HEADER)
		packet->malformed = true;
	return GREATER((size_t)(offset >> 4) * 4, TCP_HEADER);
}

static size_t
read_udp(struct packet *packet, struct cursor cur)
{
	uint16_t size;

	if (!read_ports(packet, &cur) || !cur_u16(&cur, &size))
		return 0;
	/* A jumbogram or a large offloaded send has length 0. */
	if (!packet->fragment && size != 0 &&
	    (size < UDP_HEADER || size > packet->transport.left + packet->missing))
		packet->malformed = true;
	return UDP_HEADER;
}

static size_t
read_icmp(struct packet *packet, struct cursor cur)
{
	if (!cur_u8(&cur, &packet->icmp_type) || !cur_u8(&cur, &packet->icmp_code) ||
	    !cur_skip(&cur, 2) || !cur_u16(&cur, &packet->icmp_id))
		return 0;
	return ICMP_HEADER;
}

static void
read_transport(struct packet *packet, struct cursor cur)
{
	struct cursor ports = cur;
	size_t header;

	cur_store(&packet->transport, cur);
	cur_store(&packet->payload, cur);
	/* Joined by &&, the two fields become one wide load, which waits for both to be stored. */
	if (packet->src.family == ADDR_V6) {
		packet->malformed |= packet->proto == PROTO_ICMP;
		if (packet->proto == NEXT_ICMPV6)
			packet->proto = PROTO_ICMP;
	}
	if (packet->fragment_offset > 0)
		return;
	if (packet->proto == PROTO_TCP)
		header = read_tcp(packet, cur);
	else if (packet->proto == PROTO_UDP)
		header = read_udp(packet, cur);
	else if (packet->proto == PROTO_ICMP)
		header = read_icmp(packet, cur);
	else if (proto_has_ports(packet->proto))
		header = !read_ports(packet, &ports) ? 0 : packet->proto == PROTO_UDPLITE ? 8 : 12;
	else
		return;
	if (header > 0 && cur_skip(&packet->payload, header))
		return;
	/*
	 * A short snap length may cut TCP's options and still leave all that a flow needs. A
	 * fragment keeps its `missing`, which says where it ends.
	 */
	if (header > 0 && !packet->fragment && header - cur.left <= packet->missing) {
		packet->missing -= (uint32_t)(header - cur.left);
		packet->payload = cur_make(NULL, 0);
	} else if (header > 0 && !packet->fragment) {
		packet->malformed = true;
	} else {
		ran_short(packet);
	}
}

/* Narrows `cur` to the `size` bytes that the IP header claims; what follows is the trailer. */
static void
bound_by_length(struct packet *packet, struct cursor *cur, size_t size, uint16_t link_type)
{
	struct cursor body = cur_take_up_to(cur, size);

	/*
	 * A snap length hides what lies behind the packet, but not how much of it there is. Bare IP
	 * is also how a quote is read, whose length is unknown.
	 */
	if (packet->missing > size - body.left + USUAL_TRAILER_MAX && link_type != LINK_RAW)
		packet->unusual_options = true;
	/* NFLOG cuts packets to its copy range and does not say so. */
	if (size - body.left > packet->missing && link_type != LINK_NFLOG)
		packet->malformed = true;
	else
		packet->missing = (uint32_t)(size - body.left);
	packet->trailer = *cur;
	*cur = body;
}

static bool
are_plain_ipv4_options(struct cursor options)
{
	struct cursor rest = options;
	uint32_t first;

	if (cur_u32(&rest, &first) && first >> 16 == IPV4_ROUTER_ALERT)
		options = rest;
	return cur_all_zero(options);
}

static void
read_ipv4(struct packet *packet, struct cursor cur, uint16_t link_type)
{
	struct cursor header, options;
	uint16_t length, id, fragment;
	uint8_t first, proto;
	size_t header_size;

	if (!cur_take(&cur, IPV4_HEADER, &header) || !cur_u8(&header, &first) ||
	    !cur_skip(&header, 1) || !cur_u16(&header, &length) || !cur_u16(&header, &id) ||
	    !cur_u16(&header, &fragment) || !cur_u8(&header, &packet->hop_limit) ||
	    !cur_u8(&header, &proto) || !cur_skip(&header, 2) ||
	    !addr_read(&header, ADDR_V4, &packet->src) ||
	    !addr_read(&header, ADDR_V4, &packet->dst)) {
		ran_short(packet);
		return;
	}
	packet->proto = packet->fragment_proto = proto;
	packet->ip_id = id;
	packet->payload = cur;
	header_size = (size_t)(first & 0x0f) * 4;
	if (first >> 4 != 4 || header_size < IPV4_HEADER || (length != 0 && length < header_size)) {
		packet->malformed = true;
		return;
	}
	if (!cur_take(&cur, header_size - IPV4_HEADER, &options)) {
		ran_short(packet);
		return;
	}
	packet->unusual_options |= options.left > 0 && !are_plain_ipv4_options(options);
	/* An offloaded send has length 0 and fills the frame. */
	if (length != 0)
		bound_by_length(packet, &cur, length - header_size, link_type);
	packet->fragment_offset = (fragment & IPV4_OFFSET) * 8U;
	packet->more_fragments = (fragment & IPV4_MORE_FRAGMENTS) != 0;
	packet->fragment = packet->more_fragments || packet->fragment_offset > 0;
	read_transport(packet, cur);
}

static bool
are_plain_ipv6_options(struct cursor options)
{
	struct cursor value;
	size_t with_values = 0; /* options that repeat could carry any amount */
	uint8_t type;

	while (cur_u8(&options, &type)) {
		if (type == 0)
			continue;
		if (!cur_vector(&options, 1, &value) ||
		    !((type == OPTION_PAD && cur_all_zero(value)) ||
		        (type == OPTION_ROUTER_ALERT && value.left == 2) ||
		        (type == OPTION_JUMBO && value.left == 4)))
			return false;
		with_values += type != OPTION_PAD;
	}
	return with_values <= 1;
}

static bool
read_fragment_header(struct packet *packet, struct cursor *cur, uint8_t next)
{
	uint16_t field;

	if (!cur_u16(cur, &field) || !cur_u32(cur, &packet->ip_id))
		return false;
	packet->fragment_offset = field & ~7U;
	packet->more_fragments = field & 1;
	/* RFC 6946: one that is first and last is a whole datagram. */
	packet->fragment = packet->more_fragments || packet->fragment_offset > 0;
	packet->fragment_proto = next;
	return true;
}

/* Walks the extension headers from packet->proto on, and then reads the transport header. */
static void
read_ipv6_chain(struct packet *packet, struct cursor cur, bool reassembled)
{
	struct cursor share = {0}, body = {0};
	bool seen_hops = reassembled, seen_fragment = false;
	uint8_t next, units;

	while (packet->fragment_offset == 0 &&
	    (packet->proto == NEXT_HOPS || packet->proto == NEXT_OPTIONS ||
	        packet->proto == NEXT_ROUTING || packet->proto == NEXT_AH ||
	        packet->proto == NEXT_FRAGMENT)) {
		bool is_fragment = packet->proto == NEXT_FRAGMENT, whole;

		packet->payload = cur;
		if (is_fragment && (reassembled || packet->fragment)) {
			packet->malformed = true;
			return;
		}
		whole = cur_u8(&cur, &next) && cur_u8(&cur, &units);
		if (whole && is_fragment)
			whole = read_fragment_header(packet, &cur, next);
		else if (whole)
			whole =
			    cur_take(&cur, units * (packet->proto == NEXT_AH ? 4U : 8U) + 6, &body);
		if (!whole) {
			ran_short(packet);
			return;
		}
		if (is_fragment) {
			packet->transport = share = cur;
			packet->unusual_options |= seen_fragment;
			seen_fragment = true;
		} else {
			packet->unusual_options |= packet->proto != NEXT_HOPS || seen_hops ||
			    !are_plain_ipv6_options(body);
			seen_hops = true;
		}
		packet->proto = next;
	}
	read_transport(packet, cur);
	if (packet->fragment)
		packet->transport = share;
}

static void
read_ipv6(struct packet *packet, struct cursor cur, uint16_t link_type)
{
	struct cursor header;
	uint32_t first;
	uint16_t length;
	uint8_t next;

	if (!cur_take(&cur, IPV6_HEADER, &header) || !cur_u32(&header, &first) ||
	    !cur_u16(&header, &length) || !cur_u8(&header, &next) ||
	    !cur_u8(&header, &packet->hop_limit) || !addr_read(&header, ADDR_V6, &packet->src) ||
	    !addr_read(&header, ADDR_V6, &packet->dst)) {
		ran_short(packet);
		return;
	}
	packet->proto = next;
	packet->malformed = first >> 28 != 6;
	if (length != 0 || (next != PROTO_TCP && next != PROTO_UDP && next != NEXT_HOPS))
		bound_by_length(packet, &cur, length, link_type);
	read_ipv6_chain(packet, cur, false);
}

static void
read_arp_addresses(struct packet *packet, struct cursor cur)
{
	struct addr sender, target;
	uint32_t protocol_and_sizes;

	if (cur_skip(&cur, 2) && cur_u32(&cur, &protocol_and_sizes) &&
	    protocol_and_sizes == 0x08000604 && cur_skip(&cur, 2 + MAC_SIZE) &&
	    addr_read(&cur, ADDR_V4, &sender) && cur_skip(&cur, MAC_SIZE) &&
	    addr_read(&cur, ADDR_V4, &target)) {
		packet->src = sender;
		packet->dst = target;
	}
}

FLATTEN void
packet_decode(const struct frame *frame, struct packet *out)
{
	struct cursor cur = cur_make(frame->data, frame->captured);
	bool readable;

	/* In small steps: the instruction that compilers choose for a large one is slow to start.
	 */
#pragma GCC unroll 16
	for (size_t at = 0; at < sizeof *out; at += 32)
		memset((char *)out + at, 0, LESSER(sizeof *out - at, 32));
	out->proto = PROTO_ETHER;
	out->missing = frame->length - LESSER(frame->captured, frame->length);
	readable = link_read(frame->link_type, &cur, &out->link, &out->proto);
	if (frame->direction != DIRECTION_UNKNOWN && out->link.direction == DIRECTION_UNKNOWN)
		out->link.direction = frame->direction;
	cur_store(&out->network, cur);
	cur_store(&out->payload, cur);
	out->unusual_options = out->link.deep_tags;
	if (!readable)
		ran_short(out);
	else if (out->proto == PROTO_IPV4)
		read_ipv4(out, cur, frame->link_type);
	else if (out->proto == PROTO_IPV6)
		read_ipv6(out, cur, frame->link_type);
	else if (out->proto == PROTO_ARP)
		read_arp_addresses(out, cur);
}

void
packet_forget_ppp(const struct frame *frame, struct packet *packet)
{
	struct cursor rest = cur_make(packet->network.at - packet->link.ppp_size,
	    packet->network.left + packet->link.ppp_size);

	*packet = (struct packet){.link = packet->link,
	    .proto = PROTO_ETHER,
	    .network = rest,
	    .payload = rest,
	    .missing = frame->length - LESSER(frame->captured, frame->length)};
	ran_short(packet);
}

void
packet_decode_reassembled(struct packet *packet, struct cursor joined, uint32_t missing)
{
	packet->fragment = packet->more_fragments = packet->header_cut = false;
	packet->fragment_offset = 0;
	packet->proto = packet->fragment_proto;
	packet->missing = missing;
	packet->network = packet->transport = joined;
	packet->trailer = cur_make(NULL, 0);
	if (packet->src.family == ADDR_V6)
		read_ipv6_chain(packet, joined, true);
	else
		read_transport(packet, joined);
}
