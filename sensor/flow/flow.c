#include "sensor/flow/flow.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/facts/requests.h"
#include "sensor/proto/quic/header.h"
#include "sensor/secret/content.h"
#include "sensor/secret/hits.h"
#include "sensor/wire/icmp.h"

static bool
is_tcp(const struct flow *flow)
{
	return flow->facts.ends.proto == PROTO_TCP;
}

void
flow_endpoints(
    const struct packet *packet, enum side sender, enum place place, struct endpoints *out)
{
	bool outbound = sender == SIDE_CLIENT;
	enum icmp_kind kind = icmp_kind(packet);

	out->proto = packet->proto;
	out->local = outbound ? packet->src : packet->dst;
	out->remote = outbound ? packet->dst : packet->src;
	out->local_port = outbound ? packet->src_port : packet->dst_port;
	out->remote_port = outbound ? packet->dst_port : packet->src_port;
	out->has_ports = packet->has_ports;
	out->place = (uint8_t)place;
	/* A socket that a sandbox denied never had any addresses. Its made-up packet has zeros. */
	if (place == PLACE_SANDBOX &&
	    cur_all_zero(cur_make(packet->dst.bytes, sizeof packet->dst.bytes)))
		*out = (struct endpoints){.proto = packet->proto, .place = PLACE_SANDBOX};
	/*
	 * A ping of ours, one that we answer, errors and link upkeep each get a verdict of their
	 * own.
	 */
	if (kind == ICMP_ECHO_REQUEST || kind == ICMP_ECHO_REPLY) {
		out->local_port = packet->icmp_id;
		out->remote_port = outbound == (kind == ICMP_ECHO_REQUEST) ? 0 : ICMP_ECHO_REPLY;
	} else if (kind != ICMP_NONE) {
		out->remote_port = (uint16_t)kind;
	}
}

struct flow *
flow_new(const struct endpoints *ends)
{
	static const struct flow blank;
	struct flow *flow = mem_alloc(sizeof *flow);

	*flow = blank;
	flow->facts.ends = *ends;
	return flow;
}

static bool
is_readable(const struct packet *packet)
{
	return !packet->malformed && !packet->header_cut;
}

static bool
begins_quic(struct cursor datagram)
{
	struct quic_packet packet;

	return quic_read_long(&datagram, &packet) && packet.type == QUIC_INITIAL;
}

bool
flow_is_superseded(const struct flow *flow, const struct packet *packet, enum side sender)
{
	if (is_tcp(flow))
		return is_readable(packet) && tcp_opens_another(&flow->tcp, packet, sender);
	if (flow->stage == STAGE_DORMANT && begins_quic(packet->payload))
		return true;
	/* A resolver may ask endless names from one port. They go on in a new row. */
	return sender == SIDE_CLIENT && flow->facts.name_count >= FLOW_NAMES_MAX / 2 &&
	    (!datagrams_await_answer(&flow->udp) || flow->facts.name_count >= FLOW_NAMES_MAX - 1);
}

/* Payloads are searched as one stream, since `nc -u` cuts one into datagrams. */
static void
search_datagram(struct flow *flow, const struct packet *packet, struct observer *obs)
{
	bool is_udp = flow->facts.ends.proto == PROTO_UDP && is_readable(packet);
	struct cursor around = packet->network;
	struct content_offer offer;

	content_offer(&offer, content_payload(obs->hits), packet->payload);
	if (is_udp)
		datagrams_read(&flow->udp, packet, SIDE_CLIENT, obs);
	/* Plain lookups have no room for wrapped data. A value may lie across a payload's edge. */
	if ((flow->facts.traits & ~(uint32_t)TRAIT_UPKEEP) == TRAIT_DNS)
		content_withdraw(&offer, packet->payload.left);
	else if (is_udp && packet->trailer.left == 0 && packet->payload.left > UNWRAP_TAIL_SIZE)
		around.left -= packet->payload.left - UNWRAP_TAIL_SIZE;
	content_settle(&offer);
	hits_scan(obs->hits, around);
}

uint64_t
flow_read(struct flow *flow, const struct packet *packet, enum side sender, struct observer *obs)
{
	bool is_searched = sender == SIDE_CLIENT && obs->hits != NULL;
	struct cursor headers = packet->network;

	if (is_tcp(flow) && is_readable(packet)) {
		/* The payload is searched once it is in order. */
		if (is_searched) {
			headers.left -= packet->payload.left + packet->trailer.left;
			hits_scan(obs->hits, headers);
			hits_scan(obs->hits, packet->trailer);
		}
		return tcp_segment(&flow->tcp, packet, sender, obs);
	}
	if (is_searched && is_tcp(flow))
		hits_scan(obs->hits, packet->network);
	else if (is_searched)
		search_datagram(flow, packet, obs);
	else if (flow->facts.ends.proto == PROTO_UDP && is_readable(packet))
		datagrams_read(&flow->udp, packet, sender, obs);
	return sender == SIDE_CLIENT ? packet->payload.left + packet->missing : 0;
}

void
flow_resume(struct flow *flow, struct observer *obs)
{
	if (is_tcp(flow))
		tcp_resume(&flow->tcp, obs);
	else
		datagrams_resume(&flow->udp, obs);
}

uint64_t
flow_finish(struct flow *flow, struct observer *obs)
{
	uint64_t unseen = 0;

	if (is_tcp(flow))
		unseen = tcp_finish(&flow->tcp, obs);
	else
		datagrams_finish(&flow->udp, obs);
	contents_finish(obs->hits);
	return unseen;
}

enum stage
flow_stage(const struct flow *flow)
{
	const struct tcp_side *sides = flow->tcp.sides;

	if (!is_tcp(flow))
		return datagrams_are_answered(&flow->udp, flow->facts.traits) ? STAGE_CLOSED
		                                                              : STAGE_BRIEF;
	if (tcp_is_closed(&flow->tcp))
		return STAGE_CLOSED;
	return (sides[SIDE_CLIENT].syn && sides[SIDE_SERVER].syn) || flow->tcp.payload != NULL
	    ? STAGE_ESTABLISHED
	    : STAGE_BRIEF;
}

bool
flow_has_open_state(const struct flow *flow)
{
	return flow->stage != STAGE_DORMANT &&
	    (is_tcp(flow) ? !tcp_is_closed(&flow->tcp) : datagrams_have_state(&flow->udp));
}

bool
flow_shed(struct flow *flow)
{
	bool at_rest = is_tcp(flow) ? tcp_shed(&flow->tcp)
	                            : datagrams_are_answered(&flow->udp, flow->facts.traits);

	if (at_rest && !flow->finding && !flow->ties) {
		evidence_drop(&flow->evidence);
		evidence_renew_cap(&flow->evidence);
	}
	return at_rest;
}

size_t
flow_footprint(const struct flow *flow)
{
	size_t size =
	    sizeof *flow + flow->name_bytes + flow->facts.request_bytes + flow->evidence.footprint;

	if (flow->hits != NULL)
		size += hits_footprint(flow->hits);
	return size + (is_tcp(flow) ? tcp_footprint(&flow->tcp) : datagrams_footprint(&flow->udp));
}

void
flow_free(struct flow *flow)
{
	if (is_tcp(flow))
		tcp_free(&flow->tcp);
	else
		datagrams_free(&flow->udp);
	contents_finish(flow->hits);
	hits_free(flow->hits);
	for (size_t i = 0; i < flow->facts.name_count; i++)
		free(flow->facts.names[i].text);
	evidence_drop(&flow->evidence);
	key_lines_free(flow->facts.key_log);
	requests_free(&flow->facts);
	free(flow->carried);
	free(flow->facts.names);
	free(flow);
}
