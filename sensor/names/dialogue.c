#include "sensor/names/dialogue.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/names/dns.h"
#include "sensor/names/http.h"
#include "sensor/names/socks.h"
#include "sensor/names/tls.h"

enum { DNS_LENGTH_SIZE = 2, TLS_HANDSHAKE = 22 };

enum protocol { SPEAKS_UNKNOWN, SPEAKS_OPAQUE, SPEAKS_TLS, SPEAKS_HTTP, SPEAKS_SOCKS, SPEAKS_DNS };

/* Where one side's bytes go. */
enum route { TO_PARSER, TO_NEXT, TO_NOWHERE };

struct dialogue {
	enum protocol protocol;
	enum route route[2];
	uint16_t port;
	unsigned depth;
	bool inner;        /* inside a tunnel */
	bool upgraded;     /* what an HTTP request switched to */
	bool guessing;     /* its start was not recognised, so a parser may be given any bytes */
	bool clients_turn; /* in an unknown protocol, the server spoke last */
	uint8_t turns;
	size_t first_name;
	struct dialogue *next; /* the tunnel, or the upgraded protocol */
	union {
		struct tls tls;
		struct http http;
		struct socks socks;
		struct {
			struct dns queries;
			struct buffer held[2];
		} dns;
	};
};

struct dialogue *
dialogue_new(uint16_t port)
{
	struct dialogue *talk = mem_zeroed(1, sizeof *talk);

	talk->port = port;
	return talk;
}

static void
free_parser(struct dialogue *talk)
{
	if (talk->protocol == SPEAKS_TLS) {
		tls_free(&talk->tls);
	} else if (talk->protocol == SPEAKS_HTTP) {
		http_free(&talk->http);
	} else if (talk->protocol == SPEAKS_SOCKS) {
		socks_free(&talk->socks);
	} else if (talk->protocol == SPEAKS_DNS) {
		dns_free(&talk->dns.queries);
		buffer_free(&talk->dns.held[SIDE_CLIENT]);
		buffer_free(&talk->dns.held[SIDE_SERVER]);
	}
}

static void
become_opaque(struct dialogue *talk, struct observer *obs)
{
	free_parser(talk);
	talk->protocol = SPEAKS_OPAQUE;
	talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = TO_NOWHERE;
	if (!talk->inner && !talk->upgraded)
		observer_trait(obs, TRAIT_OPAQUE);
}

/* The first bytes of the protocols differ, so the choice never has to be taken back. */
static void
choose_parser(struct dialogue *talk, uint8_t first)
{
	if (tls_may_start_with(first) && !(talk->upgraded && first == 0x80)) {
		talk->protocol = SPEAKS_TLS;
		talk->tls =
		    (struct tls){.hello = {SOURCE_TLS, talk->inner ? ROLE_INNER : ROLE_STATED,
		                     talk->port, talk->guessing}};
	} else if (!talk->inner && (first < 4 || (talk->port == DNS_PORT && first <= ' '))) {
		talk->protocol = SPEAKS_DNS;
		memset(&talk->dns, 0, sizeof talk->dns);
	} else if (socks_may_start_with(first) && !talk->guessing) {
		talk->protocol = SPEAKS_SOCKS;
		talk->socks = (struct socks){.inner = talk->inner};
	} else if (http_may_start_with(first)) {
		talk->protocol = SPEAKS_HTTP;
		talk->http = (struct http){.port = talk->port, .inner = talk->inner};
	}
}

/* RFC 7766 section 8: each message follows its length. */
static enum step
read_dns(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	struct buffer *held = &talk->dns.held[side];
	struct cursor message;
	uint16_t size;
	size_t head;

	if (!gather_bytes(held, data, DNS_LENGTH_SIZE, &message) || !cur_u16(&message, &size))
		return STEP_READ;
	head = DNS_LENGTH_SIZE + (size_t)LESSER(size, DNS_HEADER_SIZE);
	if (!gather_bytes(held, data, head, &message) || !cur_skip(&message, DNS_LENGTH_SIZE))
		return STEP_READ;
	if (side == SIDE_CLIENT && talk->port != DNS_PORT && !dns_may_be_query(message, talk->port))
		return STEP_FOREIGN;
	if (!gather_bytes(held, data, DNS_LENGTH_SIZE + (size_t)size, &message) ||
	    !cur_skip(&message, DNS_LENGTH_SIZE))
		return STEP_READ;
	if (side == SIDE_SERVER)
		dns_reply(&talk->dns.queries, message, false, obs);
	else if (!dns_query(&talk->dns.queries, message, false, talk->port, obs))
		observer_trait(obs, TRAIT_OPAQUE);
	held->size = 0;
	return STEP_READ;
}

static void
finish_dns(struct dialogue *talk, bool closed, struct observer *obs)
{
	struct buffer *held = &talk->dns.held[SIDE_CLIENT];
	struct cursor message = cur_make(held->data, held->size);

	if (held->size == 0)
		return;
	if (cur_skip(&message, DNS_LENGTH_SIZE))
		dns_query(&talk->dns.queries, message, !closed, talk->port, obs);
	observer_trait(obs, closed || talk->port != DNS_PORT ? TRAIT_OPAQUE : TRAIT_NAME_LOST);
	held->size = 0;
}

static void
begin_next(struct dialogue *talk, uint16_t port, bool is_tunnel, struct observer *obs)
{
	if (talk->depth == TUNNEL_DEPTH_MAX) {
		observer_trait(obs, TRAIT_NAME_LOST);
		talk->route[SIDE_CLIENT] = TO_NOWHERE;
		return;
	}
	if (is_tunnel)
		observer_trait(obs, TRAIT_TUNNEL);
	talk->next = dialogue_new(port);
	talk->next->depth = talk->depth + 1;
	talk->next->inner = talk->inner || is_tunnel;
	talk->next->upgraded = !is_tunnel;
	talk->next->first_name = obs->facts->name_count;
	talk->route[SIDE_CLIENT] = TO_NEXT;
}

/* The proxy did not open the tunnel, though the client may have started to use it. */
static void
close_tunnel(struct dialogue *talk, enum reply reply, struct observer *obs)
{
	struct dialogue *tunnel = talk->next;

	/* An HTTP proxy may go on to serve requests that were sent behind the refused one. */
	if (talk->protocol == SPEAKS_HTTP && tunnel->protocol == SPEAKS_HTTP)
		return;
	dialogue_finish(tunnel, true, obs);
	for (size_t i = tunnel->first_name; i < obs->facts->name_count; i++) {
		if (obs->facts->names[i].asked == 0)
			observer_asked(obs, (int)i);
		observer_replied(obs, (int)i, reply);
	}
	dialogue_free(tunnel);
	talk->next = NULL;
	talk->route[SIDE_CLIENT] = talk->protocol == SPEAKS_HTTP ? TO_PARSER : TO_NOWHERE;
}

static void
server_hands_over(struct dialogue *talk, struct observer *obs)
{
	bool is_http = talk->protocol == SPEAKS_HTTP;

	if (is_http && talk->http.turn == HTTP_UPGRADED && talk->next == NULL) {
		http_finish(&talk->http, obs);
		begin_next(talk, talk->port, false, obs);
	}
	if (talk->next == NULL)
		return;
	if (is_http ? talk->http.turn != HTTP_TUNNEL_DENIED : talk->socks.opened) {
		talk->route[SIDE_SERVER] = TO_NEXT;
		return;
	}
	close_tunnel(talk, is_http ? talk->http.denial : talk->socks.denial, obs);
	if (!is_http)
		talk->route[SIDE_SERVER] = TO_NOWHERE;
}

static enum step
parse(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	bool client = side == SIDE_CLIENT;

	switch (talk->protocol) {
	case SPEAKS_TLS:
		return (client ? tls_client : tls_server)(&talk->tls, data, obs);
	case SPEAKS_HTTP:
		return (client ? http_client : http_server)(&talk->http, data, obs);
	case SPEAKS_SOCKS:
		return (client ? socks_client : socks_server)(&talk->socks, data, obs);
	case SPEAKS_DNS:
		return read_dns(talk, side, data, obs);
	default:
		/* Where the server speaks first, that decides nothing. */
		cur_take_up_to(data, client ? 1 : data->left);
		return client ? STEP_FOREIGN : STEP_SKIPPED;
	}
}

static struct dialogue *
current(struct dialogue *talk, enum side side)
{
	while (talk->route[side] == TO_NEXT)
		talk = talk->next;
	return talk;
}

static const struct dialogue *
innermost(const struct dialogue *talk, enum side side)
{
	while (talk->route[side] == TO_NEXT)
		talk = talk->next;
	return talk;
}

static void
guess_again(struct dialogue *talk)
{
	talk->protocol = SPEAKS_UNKNOWN;
	talk->route[SIDE_CLIENT] = talk->route[SIDE_SERVER] = TO_PARSER;
	talk->guessing = true;
	talk->clients_turn = false;
}

/* Mail and database protocols begin in the clear, and send their hello once the server agrees. */
static void
watch_for_starttls(struct dialogue *talk, enum side side, uint8_t first)
{
	if (side == SIDE_SERVER) {
		talk->clients_turn = true;
	} else if (talk->clients_turn) {
		talk->clients_turn = false;
		talk->turns++;
		if (first == TLS_HANDSHAKE)
			guess_again(talk);
	}
}

bool
dialogue_bytes(struct dialogue *talk, enum side side, struct cursor *data, struct observer *obs)
{
	enum step step;

	talk = current(talk, side);
	if (talk->protocol == SPEAKS_OPAQUE && talk->turns < STARTTLS_TURNS_MAX)
		watch_for_starttls(talk, side, data->at[0]);
	if (talk->route[side] == TO_NOWHERE) {
		cur_take_up_to(data, data->left);
		return false;
	}
	if (talk->protocol == SPEAKS_UNKNOWN && side == SIDE_CLIENT)
		choose_parser(talk, data->at[0]);
	step = parse(talk, side, data, obs);
	if (step == STEP_FOREIGN)
		become_opaque(talk, obs);
	else if (step == STEP_DONE)
		talk->route[side] = TO_NOWHERE;
	else if (step == STEP_HAND_OVER && side == SIDE_SERVER)
		server_hands_over(talk, obs);
	else if (step == STEP_HAND_OVER)
		begin_next(talk,
		    talk->protocol == SPEAKS_HTTP ? talk->http.request.port : talk->socks.port,
		    true, obs);
	obs->inspected |= step != STEP_SKIPPED;
	return step != STEP_SKIPPED;
}

static void
client_hole(struct dialogue *talk, uint64_t size, struct observer *obs)
{
	if (talk->protocol == SPEAKS_TLS) {
		if (!tls_hole(&talk->tls, size, obs))
			talk->route[SIDE_CLIENT] = TO_NOWHERE;
		return;
	}
	if (talk->protocol == SPEAKS_HTTP && http_frame_hole(&talk->http.client, size))
		return;
	/* Half a line or message must not be read as the whole. */
	if (talk->protocol == SPEAKS_HTTP)
		talk->http.client.line.size = 0;
	else if (talk->protocol == SPEAKS_SOCKS)
		talk->socks.client.size = 0;
	else if (talk->protocol == SPEAKS_DNS)
		finish_dns(talk, false, obs);
	observer_trait(obs, TRAIT_NAME_LOST);
	talk->route[SIDE_CLIENT] = TO_NOWHERE;
}

void
dialogue_hole(struct dialogue *talk, enum side side, uint64_t size, struct observer *obs)
{
	talk = current(talk, side);
	if (side == SIDE_CLIENT)
		talk->clients_turn = false;
	if (talk->route[side] == TO_NOWHERE)
		return;
	if (side == SIDE_CLIENT) {
		client_hole(talk, size, obs);
	} else if (talk->protocol != SPEAKS_UNKNOWN &&
	    !(talk->protocol == SPEAKS_HTTP && http_frame_hole(&talk->http.server, size))) {
		/* Lost answers tie nothing and lost refusals refuse nothing: both err towards a
		 * leak. */
		talk->route[side] = TO_NOWHERE;
	}
}

uint64_t
dialogue_unwanted(const struct dialogue *talk, enum side side)
{
	talk = innermost(talk, side);
	if (talk->route[side] == TO_NOWHERE)
		return side == SIDE_CLIENT && talk->clients_turn ? 0 : UINT64_MAX;
	if (talk->protocol == SPEAKS_HTTP)
		return http_frame_unwanted(
		    side == SIDE_CLIENT ? &talk->http.client : &talk->http.server);
	return talk->protocol == SPEAKS_TLS && side == SIDE_CLIENT ? tls_unwanted(&talk->tls) : 0;
}

void
dialogue_retry(struct dialogue *talk)
{
	if (talk->protocol == SPEAKS_OPAQUE)
		guess_again(talk);
}

bool
dialogue_is_reading(const struct dialogue *talk)
{
	return innermost(talk, SIDE_CLIENT)->route[SIDE_CLIENT] == TO_PARSER;
}

bool
dialogue_is_mid_message(const struct dialogue *talk)
{
	talk = innermost(talk, SIDE_CLIENT);
	if (talk->route[SIDE_CLIENT] != TO_PARSER)
		return false;
	if (talk->protocol == SPEAKS_HTTP)
		return talk->http.client.at != AT_START || talk->http.client.line.size > 0;
	if (talk->protocol == SPEAKS_DNS)
		return talk->dns.held[SIDE_CLIENT].size > 0;
	if (talk->protocol == SPEAKS_TLS)
		return tls_is_mid_record(&talk->tls);
	return talk->protocol == SPEAKS_SOCKS;
}

void
dialogue_finish(struct dialogue *talk, bool closed, struct observer *obs)
{
	for (; talk != NULL; talk = talk->next) {
		if (talk->route[SIDE_CLIENT] != TO_PARSER)
			continue;
		if (talk->protocol == SPEAKS_TLS)
			tls_finish(&talk->tls, closed, obs);
		else if (talk->protocol == SPEAKS_HTTP)
			http_finish(&talk->http, obs);
		else if (talk->protocol == SPEAKS_SOCKS)
			socks_finish(&talk->socks, obs);
		else if (talk->protocol == SPEAKS_DNS)
			finish_dns(talk, closed, obs);
	}
}

size_t
dialogue_footprint(const struct dialogue *talk)
{
	size_t size = 0;

	for (; talk != NULL; talk = talk->next) {
		size += sizeof *talk;
		if (talk->protocol == SPEAKS_TLS)
			size += tls_footprint(&talk->tls);
		else if (talk->protocol == SPEAKS_HTTP)
			size += http_footprint(&talk->http);
		else if (talk->protocol == SPEAKS_SOCKS)
			size += talk->socks.client.capacity + talk->socks.server.capacity;
		else if (talk->protocol == SPEAKS_DNS)
			size += dns_footprint(&talk->dns.queries) +
			    talk->dns.held[SIDE_CLIENT].capacity +
			    talk->dns.held[SIDE_SERVER].capacity;
	}
	return size;
}

void
dialogue_free(struct dialogue *talk)
{
	while (talk != NULL) {
		struct dialogue *next = talk->next;

		free_parser(talk);
		free(talk);
		talk = next;
	}
}
