#include "sensor/wire/link.h"

enum {
	TYPE_LEAST = 0x0600, /* below this, the field is an 802.3 length */
	TYPE_VLAN = 0x8100,
	TYPE_QINQ = 0x88a8,
	TYPE_QINQ_OLD = 0x9100,
	TYPE_PPP = 0x880b,
	TYPE_MPLS = 0x8847,
	TYPE_MPLS_MULTICAST = 0x8848,
	TYPE_PPPOE_SESSION = 0x8864,
};
/* As much as PPPoE behind two VLAN tags takes. */
enum { USUAL_TAGS_SIZE = 16 };
enum { MPLS_BOTTOM = 0x100, PPP_ADDRESS_AND_CONTROL = 0xff03, PPP_IPV4 = 0x21, PPP_IPV6 = 0x57 };
enum { SLL_OTHER_HOST = 3, SLL_OUTGOING = 4, HARDWARE_LOOPBACK = 772 };
enum { NFLOG_HEADER = 1, NFLOG_PAYLOAD = 9, NFLOG_UID = 11 };
enum { HOOK_INPUT = 1, HOOK_OUTPUT = 3, HOOK_POSTROUTING = 4 };
enum { PFLOG_PASS = 0, PFLOG_DROP = 1, PFLOG_NO_PID = 99999 };
/* pf.h: reasons up to the source limit are drops on every system. Then comes the SYN proxy. */
enum { PFLOG_MATCH = 0, PFLOG_SYN_PROXY = 14 };
enum { PKTAP_PACKET = 1, PKTAP_IN = 1, PKTAP_OUT = 2, PKTAP_VERSION_2 = 0x80000 };
enum { PKTAP_COMMAND_SIZE = 17, PKTAP_EFFECTIVE_AT = 84 };
/* Inside PKTAP, link types are macOS's DLT_ values. */
enum { DARWIN_RAW = 12 };

static bool
read_ip_version(struct cursor cur, uint32_t *proto)
{
	uint8_t first;

	if (!cur_u8(&cur, &first) || (first >> 4 != 4 && first >> 4 != 6))
		return false;
	*proto = first >> 4 == 4 ? PROTO_IPV4 : PROTO_IPV6;
	return true;
}

/* AF_INET6 differs from one system to the next. */
static bool
read_family(uint32_t family, uint32_t *proto)
{
	if (family == 2)
		*proto = PROTO_IPV4;
	else if (family == 10 || family == 23 || family == 24 || family == 28 || family == 30)
		*proto = PROTO_IPV6;
	else
		return false;
	return true;
}

/* Steps over MPLS, PPPoE or SNAP if IP is behind it. Anything else stays a frame of its type. */
static void
unwrap_ip(struct cursor *cur, uint16_t type, uint32_t *proto)
{
	static const struct cursor snap = {(const uint8_t *)"\xaa\xaa\3\0\0\0", 6};
	struct cursor rest = *cur;
	uint32_t label = 0, inner = 0;
	uint16_t next;

	if (type == TYPE_MPLS || type == TYPE_MPLS_MULTICAST) {
		while (cur_u32(&rest, &label) && !(label & MPLS_BOTTOM))
			continue;
		if (!(label & MPLS_BOTTOM) || !read_ip_version(rest, &inner))
			return;
	} else if (type == TYPE_PPPOE_SESSION && cur_skip(&rest, 6) && cur_u16(&rest, &next)) {
		inner = next == PPP_IPV4 ? PROTO_IPV4 : next == PPP_IPV6 ? PROTO_IPV6 : 0;
	} else if (type < TYPE_LEAST && cur_equal(cur_take_up_to(&rest, snap.left), snap) &&
	    cur_u16(&rest, &next)) {
		inner = PROTO_ETHER | next;
	}
	if (inner == PROTO_IPV4 || inner == PROTO_IPV6) {
		*proto = inner;
		*cur = rest;
	}
}

static bool
read_tags(struct cursor *cur, uint16_t type, struct link_facts *link, uint32_t *proto)
{
	size_t before = cur->left;

	while (type == TYPE_VLAN || type == TYPE_QINQ || type == TYPE_QINQ_OLD)
		if (!cur_skip(cur, 2) || !cur_u16(cur, &type))
			return false;
	*proto = type < TYPE_LEAST ? PROTO_LLC : PROTO_ETHER | type;
	if (*proto != PROTO_IPV4 && *proto != PROTO_IPV6)
		unwrap_ip(cur, type, proto);
	link->deep_tags = before - cur->left > USUAL_TAGS_SIZE;
	return true;
}

static bool
read_ethernet(struct cursor *cur, struct link_facts *link, uint32_t *proto)
{
	struct cursor macs;
	uint16_t type;

	if (!cur_take(cur, (size_t)2 * MAC_SIZE, &macs))
		return false;
	link->dst_mac = macs.at;
	link->src_mac = macs.at + MAC_SIZE;
	return cur_u16(cur, &type) && read_tags(cur, type, link, proto);
}

static bool
read_cooked(struct cursor *cur, bool version_2, struct link_facts *link, uint32_t *proto)
{
	uint16_t type, hardware;
	uint64_t kind;

	if (version_2 ? !(cur_u16(cur, &type) && cur_skip(cur, 6) && cur_u16(cur, &hardware) &&
	                    cur_uint(cur, 1, &kind) && cur_skip(cur, 9))
	              : !(cur_uint(cur, 2, &kind) && cur_u16(cur, &hardware) && cur_skip(cur, 10) &&
	                    cur_u16(cur, &type)))
		return false;
	link->direction = kind == SLL_OUTGOING ? DIRECTION_OUT : DIRECTION_IN;
	link->other_host = kind == SLL_OTHER_HOST;
	link->loopback = hardware == HARDWARE_LOOPBACK;
	link->real_interface = !link->loopback;
	return read_tags(cur, type, link, proto);
}

static bool
read_null(struct cursor *cur, uint32_t *proto)
{
	uint32_t family;

	/* It is in the byte order of the host that captured it. */
	return cur_u32(cur, &family) &&
	    read_family(family > UINT16_MAX ? __builtin_bswap32(family) : family, proto);
}

/*
 * RFC 1661 sections 6.5 and 6.6: the address, the control field and a protocol's leading zero may
 * each be left out. What is not IP stays a frame of PPP's own type.
 */
static bool
read_ppp(struct cursor *cur, struct link_facts *link, uint32_t *proto)
{
	struct cursor rest = *cur;
	uint16_t start;
	uint8_t protocol;

	if (!cur_u16(&rest, &start) || start != PPP_ADDRESS_AND_CONTROL)
		rest = *cur;
	if (!cur_u8(&rest, &protocol) || (protocol == 0 && !cur_u8(&rest, &protocol)))
		return false;
	link->ppp = true;
	*proto = PROTO_ETHER | TYPE_PPP;
	if (protocol == PPP_IPV4 || protocol == PPP_IPV6) {
		*proto = protocol == PPP_IPV4 ? PROTO_IPV4 : PROTO_IPV6;
		link->ppp_size = (uint8_t)(cur->left - rest.left);
		*cur = rest;
	}
	return true;
}

static void
note_nflog_attribute(uint16_t type, struct cursor value, struct link_facts *link)
{
	uint8_t hook;

	if (type == NFLOG_UID)
		link->sender.has_uid = cur_u32(&value, &link->sender.uid);
	if (type != NFLOG_HEADER || !cur_skip(&value, 2) || !cur_u8(&value, &hook))
		return;
	if (hook == HOOK_OUTPUT || hook == HOOK_POSTROUTING)
		link->direction = DIRECTION_OUT;
	else if (hook == HOOK_INPUT)
		link->direction = DIRECTION_IN;
}

static bool
read_nflog(struct cursor *cur, struct link_facts *link, uint32_t *proto)
{
	uint16_t size, type;
	uint8_t family;

	if (!cur_u8(cur, &family) || !cur_skip(cur, 3))
		return false;
	while (cur_u16(cur, &size) && cur_u16(cur, &type)) {
		struct cursor value;

		/* Attributes are in the capturing host's byte order, and their types are small. */
		if (type > UINT8_MAX) {
			size = __builtin_bswap16(size);
			type = __builtin_bswap16(type);
		}
		if (size < 4)
			return false;
		value = cur_take_up_to(cur, size - 4U);
		if (type == NFLOG_PAYLOAD) {
			*cur = value;
			return read_family(family, proto) || read_ip_version(value, proto);
		}
		note_nflog_attribute(type, value, link);
		cur_take_up_to(cur, (4U - size % 4U) % 4U);
	}
	return false;
}

/* Copies a padded name. Bytes that are not printable become '?', so that the text is valid. */
static void
copy_name(struct cursor field, char *out, size_t size)
{
	size_t count = 0;
	uint8_t byte;

	while (count + 1 < size && cur_u8(&field, &byte) && byte != 0)
		out[count++] = (char)(byte >= ' ' && byte < 0x7f ? byte : '?');
	out[count] = '\0';
}

static void
set_interface(struct link_facts *link, struct cursor name)
{
	copy_name(name, link->interface, sizeof link->interface);
	link->loopback = strncmp(link->interface, "lo", 2) == 0 &&
	    link->interface[2 + strspn(link->interface + 2, "0123456789")] == '\0';
	link->real_interface = link->interface[0] != '\0' && !link->loopback;
}

/* pf writes "no process" as pid 99999 or 100000, or as all ones or zeros, in either byte order. */
static void
set_pf_sender(struct sender *sender, uint32_t uid, uint32_t pid)
{
	if (pid > PFLOG_NO_PID + 1) {
		pid = __builtin_bswap32(pid);
		uid = __builtin_bswap32(uid);
	}
	if (pid > 0 && pid < PFLOG_NO_PID)
		sender->pid = (int32_t)pid;
	sender->has_uid = uid < INT32_MAX && (uid != 0 || sender->pid != 0);
	sender->uid = sender->has_uid ? uid : 0;
}

/*
 * The action is that of the rule that matched; any reason but a match says what pf did instead.
 * Past the SYN proxy the numbers differ by system: macOS has one for dummynet, which only delays
 * the packet and has actions of its own.
 */
static void
set_pf_fate(struct link_facts *link, uint8_t action, uint8_t reason)
{
	if (action == PFLOG_DROP || (reason != PFLOG_MATCH && reason < PFLOG_SYN_PROXY))
		link->pf = PF_BLOCK;
	else if (action != PFLOG_PASS || reason == PFLOG_SYN_PROXY)
		link->pf = PF_OTHER;
	else
		link->pf = reason == PFLOG_MATCH ? PF_PASS : PF_BLOCK;
	link->pf_overruled = link->pf == PF_BLOCK && action == PFLOG_PASS;
}

static bool
read_pflog(struct cursor *cur, struct link_facts *link, uint32_t *proto)
{
	struct cursor header = *cur, name;
	uint8_t size, family, action, reason, direction;
	uint32_t uid, pid;

	if (!cur_u8(&header, &size) || !cur_u8(&header, &family) || !cur_u8(&header, &action) ||
	    !cur_u8(&header, &reason) || !cur_take(&header, 16, &name) || !cur_skip(&header, 24) ||
	    !cur_u32_in(&header, true, &uid) || !cur_u32_in(&header, true, &pid) ||
	    !cur_skip(&header, 8) || !cur_u8(&header, &direction) || size < cur->left - header.left)
		return false;
	set_pf_fate(link, action, reason);
	if (direction == 1 || direction == 2)
		link->direction = direction == 1 ? DIRECTION_IN : DIRECTION_OUT;
	set_interface(link, name);
	set_pf_sender(&link->sender, uid, pid);
	return cur_skip(cur, (size + 3U) & ~3U) &&
	    (read_ip_version(*cur, proto) || read_family(family, proto));
}

/* Reads a pid and the command behind it, and replaces a known `sender` only by a process. */
static bool
read_pktap_process(struct cursor *header, struct sender *sender)
{
	struct cursor program;
	uint32_t pid;

	if (!cur_u32_in(header, true, &pid) || !cur_take(header, PKTAP_COMMAND_SIZE, &program))
		return false;
	if ((pid > 0 && pid <= INT32_MAX) || (sender->pid == 0 && sender->program[0] == '\0')) {
		copy_name(program, sender->program, sizeof sender->program);
		sender->pid = pid <= INT32_MAX ? (int32_t)pid : 0;
	}
	return true;
}

/* Consumes the header and replaces `link_type` by that of the frame inside. */
static bool
read_pktap(struct cursor *cur, struct link_facts *link, uint32_t *link_type)
{
	struct cursor header = *cur, name;
	uint32_t size, kind, inner, flags;

	if (!cur_u32_in(&header, true, &size) || !cur_u32_in(&header, true, &kind) ||
	    !cur_u32_in(&header, true, &inner) || !cur_take(&header, 24, &name) ||
	    !cur_u32_in(&header, true, &flags) || !cur_skip(&header, 12) ||
	    !read_pktap_process(&header, &link->sender) || (flags & PKTAP_VERSION_2) ||
	    size < cur->left - header.left)
		return false;
	if (flags & (PKTAP_IN | PKTAP_OUT))
		link->direction = flags & PKTAP_OUT ? DIRECTION_OUT : DIRECTION_IN;
	set_interface(link, name);
	*link_type = inner == DARWIN_RAW ? LINK_RAW : inner;
	if (kind != PKTAP_PACKET || !cur_take(cur, size, &header))
		return false;
	/* The effective process is the one for which a daemon, such as mDNSResponder, sent it. */
	if (cur_skip(&header, PKTAP_EFFECTIVE_AT))
		read_pktap_process(&header, &link->sender);
	return true;
}

bool
packet_link_supported(uint32_t link_type)
{
	static const uint32_t known[] = {LINK_NULL, LINK_ETHERNET, LINK_PPP, LINK_RAW, LINK_LOOP,
	    LINK_SLL, LINK_PFLOG, LINK_PKTAP_DARWIN, LINK_IPV4, LINK_IPV6, LINK_NFLOG, LINK_PKTAP,
	    LINK_SLL2};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (known[i] == link_type)
			return true;
	return false;
}

bool
link_read(uint32_t link_type, struct cursor *cur, struct link_facts *link, uint32_t *proto)
{
	if ((link_type == LINK_PKTAP || link_type == LINK_PKTAP_DARWIN) &&
	    !read_pktap(cur, link, &link_type))
		return false;
	switch (link_type) {
	case LINK_ETHERNET:
		return read_ethernet(cur, link, proto);
	case LINK_PPP:
		return read_ppp(cur, link, proto);
	case LINK_SLL:
	case LINK_SLL2:
		return read_cooked(cur, link_type == LINK_SLL2, link, proto);
	case LINK_NULL:
	case LINK_LOOP:
		return read_null(cur, proto);
	case LINK_RAW:
	case LINK_IPV4:
	case LINK_IPV6:
		return read_ip_version(*cur, proto);
	case LINK_NFLOG:
		return read_nflog(cur, link, proto);
	case LINK_PFLOG:
		return read_pflog(cur, link, proto);
	default:
		return false;
	}
}
