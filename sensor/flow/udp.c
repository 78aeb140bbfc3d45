#include "sensor/flow/udp.h"

void
udp_datagram(struct udp *udp, const struct packet *packet, enum side side, struct observer *obs)
{
	uint16_t port = obs->facts->ends.remote_port;
	bool cut = packet->missing > 0;

	if (side == SIDE_SERVER) {
		if (udp->dns.pending_count > 0)
			dns_reply(&udp->dns, packet->payload, cut, obs);
		quic_server(&udp->quic, packet->payload);
		return;
	}
	if (dns_query(&udp->dns, packet->payload, cut, port, obs)) {
		obs->inspected = true;
		if (!cur_all_zero(packet->trailer))
			observer_trait(obs, TRAIT_DNS_CARGO);
		/*
		 * An offloaded send could hide an Initial behind something that looks like a query.
		 */
		if (!(obs->facts->traits & TRAIT_DNS_CARGO))
			return;
	}
	if (cut && packet->payload.left < DNS_HEADER_SIZE)
		observer_trait(obs, TRAIT_NAME_LOST);
	else if (!quic_client(&udp->quic, packet->payload, cut, port, obs) && !obs->inspected &&
	    packet->payload.left > 0)
		observer_trait(obs, TRAIT_OPAQUE);
}

void
udp_finish(struct udp *udp, struct observer *obs)
{
	quic_finish(&udp->quic, obs);
}

size_t
udp_footprint(const struct udp *udp)
{
	return dns_footprint(&udp->dns) + quic_footprint(&udp->quic);
}

void
udp_free(struct udp *udp)
{
	dns_free(&udp->dns);
	quic_free(&udp->quic);
}
