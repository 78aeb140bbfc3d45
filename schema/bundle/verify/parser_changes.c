#include "schema/bundle/verify/parser_changes.h"

enum { PORT_DNS = 53, STATUS_SWITCHING_PROTOCOLS = 101 };

enum {
	HELLO_TRAITS = TRAIT_TLS | TRAIT_ECH | TRAIT_NAMELESS | TRAIT_BAD_MESSAGE | TRAIT_NAME_LOST
};

static bool
has_http(const struct flow_facts *seen)
{
	return (seen->traits & TRAIT_HTTP) != 0;
}

static bool
has_http2(const struct flow_facts *seen)
{
	return (seen->traits & TRAIT_HTTP2) != 0;
}

static bool
has_stray_bytes(const struct flow_facts *seen)
{
	return (seen->traits & TRAIT_STRAY) != 0;
}

static bool
has_marked_refusal(const struct flow_facts *seen)
{
	for (size_t i = 0; i < seen->name_count; i++)
		if (seen->names[i].marked)
			return true;
	return false;
}

static bool
asks_on_loopback(const struct flow_facts *seen)
{
	return seen->ends.place == PLACE_LOOPBACK && (seen->traits & (TRAIT_HTTP | TRAIT_SOCKS));
}

static bool
has_unwrapped_hit(const struct flow_facts *seen)
{
	for (size_t i = 0; i < seen->hit_count; i++)
		if (seen->hits[i].unwrapped)
			return true;
	return false;
}

static bool
has_shared_hit(const struct flow_facts *seen)
{
	for (size_t i = 0; i < seen->hit_count; i++)
		if (seen->hits[i].shared)
			return true;
	return false;
}

static bool
has_quic(const struct flow_facts *seen)
{
	return (seen->traits & TRAIT_QUIC) != 0;
}

static bool
asks_for_service(const struct flow_facts *seen)
{
	for (size_t i = 0; i < seen->name_count; i++)
		if (seen->names[i].role == ROLE_SERVICE)
			return true;
	return false;
}

static bool
has_plain_queries(const struct flow_facts *seen)
{
	return (seen->traits & (TRAIT_DNS | TRAIT_DNS_CARGO)) == TRAIT_DNS;
}

/* One that was cut short is opaque, and on loopback no payload is counted. */
static bool
may_have_long_query(const struct flow_facts *seen)
{
	return seen->ends.proto == PROTO_TCP && (seen->traits & TRAIT_DNS) &&
	    (seen->payload_out > KIB || seen->ends.place == PLACE_LOOPBACK ||
	        (seen->traits & TRAIT_OPAQUE));
}

static bool
may_be_socks_on_dns_port(const struct flow_facts *seen)
{
	return seen->ends.proto == PROTO_TCP && seen->ends.remote_port == PORT_DNS &&
	    (seen->traits & (TRAIT_SOCKS | TRAIT_OPAQUE)) && !(seen->traits & TRAIT_DNS);
}

static bool
has_no_sni(const struct flow_facts *seen)
{
	return (seen->traits & TRAIT_NO_SNI) != 0;
}

static bool
has_dtls(const struct flow_facts *seen)
{
	return seen->ends.proto == PROTO_UDP && (seen->traits & TRAIT_TLS);
}

static bool
has_wrapped_message(const struct flow_facts *seen)
{
	return (seen->traits & (TRAIT_OPAQUE | TRAIT_STRAY)) &&
	    ((seen->traits & (TRAIT_TLS | TRAIT_HTTP | TRAIT_SOCKS)) ||
	        (seen->name_count > 0 && seen->names[0].source == SOURCE_PROXY));
}

/* Such bytes may lie inside a tunnel, or ahead of a hello. */
static bool
has_unknown_bytes(const struct flow_facts *seen)
{
	return seen->ends.proto == PROTO_TCP && (seen->traits & (TRAIT_OPAQUE | TRAIT_STRAY));
}

/* Unknown bytes behind an upgrade leave no trait. */
static bool
has_upgrade(const struct flow_facts *seen)
{
	for (uint32_t i = 0; i < seen->request_count; i++)
		if (seen->requests[i].status == STATUS_SWITCHING_PROTOCOLS)
			return true;
	return false;
}

static bool
may_have_odd_socks_user(const struct flow_facts *seen)
{
	return (seen->traits & TRAIT_SOCKS) && (seen->traits & TRAIT_NAME_LOST);
}

static bool
has_doubtful_stream(const struct flow_facts *seen)
{
	return seen->ends.proto == PROTO_TCP && (seen->traits & TRAIT_NAME_LOST);
}

/*
 * Keep each row as narrow as its change: what it explains is no longer a fault in a bundle that
 * names an earlier edition. tests/unit/test_editions.c has examples.
 */
const struct parser_change parser_changes[] = {
    {2, "know X-Proxy-Error and mitmproxy's name as marks", has_marked_refusal, DIFFERENT_REPLIES,
        0},
    {2, "read behind the label of Codex's bridge", asks_on_loopback, NAME_GAINED | DIFFERENT_TRAITS,
        TRAIT_DNS | TRAIT_OPAQUE | TRAIT_HTTP | TRAIT_SOCKS | TRAIT_TUNNEL | TRAIT_TLS},
    {2, "search through chunks, frames and masks", has_http, HIT_GAINED, 0},
    {2, "read HTTP/2", has_http2, DIFFERENT_TRAITS | DIFFERENT_REPLIES | NAME_GAINED,
        TRAIT_HTTP2 | TRAIT_NAMELESS | TRAIT_TUNNEL | TRAIT_BAD_MESSAGE},
    {2, "note the bytes that belong to no request", has_stray_bytes, DIFFERENT_TRAITS, TRAIT_STRAY},
    {2, "search for canaries in wrapped data", has_unwrapped_hit, HIT_GAINED, 0},
    {2, "count bytes that canaries share for only one", has_shared_hit, HIT_DROPPED, 0},
    {2, "search every frame of QUIC's Initials", has_quic, HIT_GAINED, 0},
    {2, "tell a question about a service from others", asks_for_service, NAME_GAINED | NAME_DROPPED,
        0},
    {2, "take an empty NSID for ordinary", has_plain_queries, DIFFERENT_TRAITS, TRAIT_DNS_CARGO},
    {2, "read long queries on any TCP port", may_have_long_query,
        NAME_GAINED | NAME_DROPPED | DIFFERENT_TRAITS,
        TRAIT_DNS | TRAIT_DNS_CARGO | TRAIT_OPAQUE | TRAIT_SOCKS | TRAIT_TUNNEL | HELLO_TRAITS},
    {2, "read SOCKS on port 53", may_be_socks_on_dns_port,
        NAME_GAINED | NAME_DROPPED | DIFFERENT_TRAITS,
        TRAIT_DNS | TRAIT_DNS_CARGO | TRAIT_OPAQUE | TRAIT_SOCKS | TRAIT_TUNNEL | TRAIT_HTTP |
            HELLO_TRAITS},
    {2, "tell a hello without a name from an unreadable one", has_no_sni, DIFFERENT_TRAITS,
        TRAIT_NO_SNI},
    {2, "read DTLS", has_dtls, NAME_GAINED | DIFFERENT_TRAITS,
        HELLO_TRAITS | TRAIT_OPAQUE | TRAIT_CONFLICT},
    {2, "read in TDS packets, behind PROXY headers and after any turn", has_wrapped_message,
        NAME_GAINED | DIFFERENT_TRAITS, HELLO_TRAITS | TRAIT_HTTP | TRAIT_SOCKS | TRAIT_TUNNEL},
    {2, "read short packet numbers and Google's QUIC", has_quic, NAME_GAINED | DIFFERENT_TRAITS,
        TRAIT_QUIC | TRAIT_NAMELESS | TRAIT_OPAQUE},
    {2, "tell SOCKS and TLS from what only begins like them", has_unknown_bytes,
        NAME_DROPPED | DIFFERENT_TRAITS,
        HELLO_TRAITS | TRAIT_HTTP | TRAIT_SOCKS | TRAIT_TUNNEL | TRAIT_OPAQUE},
    {2, "choose otherwise among the protocols behind an upgrade", has_upgrade,
        NAME_GAINED | NAME_DROPPED | DIFFERENT_TRAITS,
        HELLO_TRAITS | TRAIT_DNS | TRAIT_DNS_CARGO | TRAIT_SOCKS | TRAIT_TUNNEL | TRAIT_OPAQUE},
    {2, "read nothing behind a SOCKS user id that is not text", may_have_odd_socks_user,
        NAME_DROPPED | DIFFERENT_TRAITS | DIFFERENT_REPLIES,
        HELLO_TRAITS | TRAIT_HTTP | TRAIT_OPAQUE},
    {2, "doubt a stream whose start the server may not share", has_doubtful_stream,
        DIFFERENT_TRAITS, TRAIT_NAME_LOST},
    {0},
};
