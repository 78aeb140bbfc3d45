#include "sensor/flow/tcp.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/flow/ranges.h"
#include "sensor/proto/reassembly.h"
#include "sensor/proto/table.h"
#include "sensor/secret/content.h"
#include "sensor/secret/hits.h"

/* An acknowledgement further ahead of all that we saw belongs to no real transfer. */
#define ACK_AHEAD_MAX (INT64_C(16) << 20)
/* RFC 7323 section 2.3: no receiver takes a byte further ahead of what it has acknowledged. */
#define WINDOW_MAX (INT64_C(1) << 30)
/* Linux keeps a segment size in a cookie's lowest bits. No decoy is as short as the second. */
enum { COOKIE_SLACK = 3, DECOY_LEAST = 16 };

struct tcp_payload {
	struct dialogue *talk;
	struct stream streams[2];
	int64_t highest[2]; /* offsets, which unlike sequence numbers never wrap */
	struct ranges sent;
	bool server_read; /* with `skips_unread`: it had a parser after its latest segment */
};

/* One side's stream being read. */
struct reading {
	struct dialogue *talk;
	enum side side;
	struct observer *obs;
	struct hits *hits; /* NULL unless these bytes are searched for canaries */
	const struct request_watcher *watcher; /* NULL for the server's bytes */
};

static bool
read_bytes(void *context, struct cursor *data)
{
	struct reading *reading = context;
	struct cursor taken = *data;
	struct content_offer offer;
	bool inspected;

	if (reading->hits != NULL)
		content_offer(&offer, content_payload(reading->hits), *data);
	inspected = dialogue_bytes(reading->talk, reading->side, data, reading->obs);
	if (reading->hits != NULL) {
		content_withdraw(&offer, data->left);
		content_settle(&offer);
	}
	taken.left -= data->left;
	if (reading->watcher != NULL && taken.left > 0)
		reading->watcher->bytes(reading->obs->watcher_context, taken);
	/* The server's retransmissions are not compared, so its bytes need not be remembered. */
	return inspected && reading->side == SIDE_CLIENT;
}

static void
read_hole(void *context, uint64_t size)
{
	struct reading *reading = context;

	content_hole(content_payload(reading->hits));
	if (reading->watcher != NULL)
		reading->watcher->hole(reading->obs->watcher_context, size);
	dialogue_hole(reading->talk, reading->side, size, reading->obs);
}

static uint64_t
count_unwanted(void *context)
{
	const struct reading *reading = context;

	if (reading->hits != NULL ||
	    (reading->watcher != NULL &&
	        reading->watcher->wants_bytes(reading->obs->watcher_context)))
		return 0;
	return dialogue_unwanted(reading->talk, reading->side);
}

static struct stream_reader
start_reading(struct reading *reading, const struct tcp *tcp, enum side side, struct observer *obs)
{
	*reading = (struct reading){tcp->payload->talk, side, obs,
	    side == SIDE_CLIENT ? obs->hits : NULL, side == SIDE_CLIENT ? obs->watcher : NULL};
	return (struct stream_reader){reading, read_bytes, read_hole, count_unwanted};
}

static int64_t
offset_of(const struct tcp *tcp, enum side side, uint32_t seq)
{
	int64_t highest = tcp->payload != NULL ? tcp->payload->highest[side] : 0;

	return highest + (int32_t)(seq - tcp->sides[side].origin - (uint32_t)highest);
}

static void
need_payload(struct tcp *tcp, const struct flow_facts *facts)
{
	if (tcp->payload != NULL)
		return;
	tcp->payload = mem_zeroed(1, sizeof *tcp->payload);
	tcp->payload->talk = dialogue_new(stream_protocols, facts->ends.remote_port);
}

static bool
has_ended(const struct tcp *tcp)
{
	const struct tcp_side *client = &tcp->sides[SIDE_CLIENT],
	                      *server = &tcp->sides[SIDE_SERVER];

	return client->reset || server->reset || (client->fin && server->fin);
}

/*
 * Data in a second SYN that ends where the first SYN does would seem to be acknowledged by the
 * answer to the first, and we would read it ahead of the real stream. A server's reset proves no
 * end here: a wrong acknowledgement draws one, and leaves the handshake standing.
 */
static bool
is_doubtful_fast_open(const struct tcp *tcp, const struct packet *packet, enum side side)
{
	const struct tcp_side *from = &tcp->sides[side], *to = &tcp->sides[!side];

	return side == SIDE_CLIENT && packet->payload.left + packet->missing > 0 && from->syn &&
	    from->origin != packet->seq + 1 && !to->fin;
}

bool
tcp_opens_another(const struct tcp *tcp, const struct packet *packet, enum side side)
{
	const struct tcp_side *from = &tcp->sides[side], *to = &tcp->sides[!side];

	if ((packet->tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) != TCP_SYN ||
	    is_doubtful_fast_open(tcp, packet, side))
		return false;
	/*
	 * A repeated SYN is the same try, even after a reset, unless the first one got somewhere.
	 */
	if (from->syn && from->origin == packet->seq + 1)
		return from->accepted || (has_ended(tcp) && to->syn);
	return from->anchored || from->fin || from->reset || to->fin || to->reset || !to->syn;
}

/* Whether a SYN-ACK answers the SYN that we saw, with or without its Fast Open data. */
static bool
answers_syn(const struct tcp *tcp, enum side opener, uint32_t ack)
{
	return ack - tcp->sides[opener].origin <= tcp->sides[opener].syn_payload;
}

static void
note_grant(struct tcp *tcp, uint32_t ack)
{
	if (tcp->grants == GRANTS_NONE)
		tcp->grants = GRANTS_ONE;
	else if (ack != tcp->granted &&
	    !(answers_syn(tcp, SIDE_CLIENT, ack) && answers_syn(tcp, SIDE_CLIENT, tcp->granted)))
		tcp->grants = GRANTS_SEVERAL;
	tcp->granted = ack;
}

/* A feigned SYN or early data would have us read from another byte than the server does. */
static bool
may_start_elsewhere(const struct tcp *tcp)
{
	const struct tcp_side *client = &tcp->sides[SIDE_CLIENT];

	return (client->syn && !client->confirmed) || tcp->grants == GRANTS_SEVERAL ||
	    (tcp->grants == GRANTS_ONE && !answers_syn(tcp, SIDE_CLIENT, tcp->granted));
}

static void
note_flags(struct tcp *tcp, const struct packet *packet, enum side side, struct flow_facts *facts)
{
	struct tcp_side *from = &tcp->sides[side], *to = &tcp->sides[!side];
	bool answers = packet->tcp_flags & TCP_ACK;

	from->fin |= (packet->tcp_flags & TCP_FIN) != 0;
	from->reset |= (packet->tcp_flags & TCP_RST) != 0;
	if (!(packet->tcp_flags & TCP_SYN))
		return;
	if (is_doubtful_fast_open(tcp, packet, side))
		facts->traits |= TRAIT_NAME_LOST;
	to->confirmed |= !answers || !to->anchored || answers_syn(tcp, !side, packet->ack);
	if (side == SIDE_SERVER && answers)
		note_grant(tcp, packet->ack);
	if (from->anchored)
		return;
	if (facts->opener == OPENER_UNKNOWN && !to->anchored)
		facts->opener = (side == SIDE_CLIENT) != answers ? OPENER_LOCAL : OPENER_REMOTE;
	from->syn = from->anchored = true;
	from->origin = packet->seq + 1;
	from->accepted = answers;
	from->syn_payload = (uint16_t)LESSER(packet->payload.left + packet->missing, UINT16_MAX);
	if (answers && !to->anchored) {
		to->syn = to->anchored = true;
		to->origin = packet->ack;
	}
}

/* What the server acknowledges was sent, whether or not the capture shows it. */
static void
note_acknowledgement(struct tcp *tcp, const struct packet *packet, const struct flow_facts *facts)
{
	int64_t offset = offset_of(tcp, SIDE_CLIENT, packet->ack);
	struct stream *stream;

	/* A FIN takes up one number, so an offset of 1 shows no payload. */
	if (!tcp->sides[SIDE_CLIENT].anchored ||
	    (tcp->payload == NULL && (offset <= 1 || offset > ACK_AHEAD_MAX)))
		return;
	need_payload(tcp, facts);
	stream = &tcp->payload->streams[SIDE_CLIENT];
	if (offset > stream->acknowledged &&
	    offset - tcp->payload->highest[SIDE_CLIENT] <= ACK_AHEAD_MAX)
		stream->acknowledged = offset;
}

/*
 * A server that uses SYN cookies keeps nothing, so a client can begin a stream without a SYN.
 * Linux's cookie is the client's number plus a constant, which fits any start, and an older
 * cookie has the server answer from far away.
 */
static void
note_cookie(struct tcp *tcp, const struct packet *packet, enum side side, struct flow_facts *facts)
{
	int64_t replied = tcp->payload != NULL ? tcp->payload->highest[SIDE_SERVER] : 0, offset;
	bool is_reply = side == SIDE_SERVER && packet->payload.left + packet->missing > 0, fits;

	if ((replied > 0 && !tcp->over) || tcp->grants == GRANTS_NONE ||
	    (packet->tcp_flags & (TCP_SYN | TCP_RST | TCP_ACK)) != TCP_ACK)
		return;
	offset = offset_of(tcp, side, packet->seq);
	fits = side == SIDE_CLIENT
	    ? llabs(offset_of(tcp, SIDE_SERVER, packet->ack) - offset) <= COOKIE_SLACK
	    : is_reply && (offset < -1 || offset - replied > ACK_AHEAD_MAX);
	tcp->began_ahead |= fits && replied == 0 && (is_reply || offset >= DECOY_LEAST);
	tcp->restarted |= fits && tcp->over;
	if (tcp->restarted && is_reply)
		facts->traits |= TRAIT_NAME_LOST;
}

static void
note_end(struct tcp *tcp, const struct packet *packet)
{
	tcp->over |= tcp->payload != NULL && tcp->payload->streams[SIDE_CLIENT].acknowledged > 1 &&
	    ((packet->tcp_flags & TCP_RST) ||
	        (tcp->sides[SIDE_CLIENT].fin && tcp->sides[SIDE_SERVER].fin));
}

/* Most servers never read an urgent byte, so they would parse other bytes than we do. */
static void
note_urgent(const struct tcp *tcp, const struct packet *packet, struct observer *obs)
{
	if (tcp->sides[SIDE_CLIENT].syn &&
	    (tcp->payload == NULL || dialogue_is_reading(tcp->payload->talk) ||
	        offset_of(tcp, SIDE_CLIENT, packet->seq) <= 0))
		observer_trait(obs, TRAIT_CONFLICT);
}

/* Some systems put a garbage byte, one before the next to send, in a keep-alive. */
static bool
is_keep_alive(const struct stream *stream, int64_t offset, int64_t end)
{
	return end - offset == 1 && end == stream->next &&
	    (end == 0 || end <= stream->acknowledged);
}

/* A decoy that far ahead would have us take the real bytes for those of the next wrap. */
static bool
is_past_any_window(const struct tcp *tcp, int64_t end)
{
	int64_t acknowledged = tcp->payload->streams[SIDE_CLIENT].acknowledged;

	return end - acknowledged > WINDOW_MAX &&
	    (acknowledged > 0 || tcp->sides[SIDE_SERVER].anchored);
}

/* The server may have opened another version of a record than we did. */
static void
note_retransmissions(const struct stream *stream, struct observer *obs)
{
	if (stream->conflict)
		observer_trait(obs, TRAIT_CONFLICT);
	if (stream->keeps_flight && (stream->conflict || stream->stale))
		observer_sealed(obs, stream->conflict ? OBSTACLE_CONFLICT : OBSTACLE_BOUND, 0);
}

static uint64_t
read_payload(struct tcp *tcp, const struct packet *packet, enum side side, struct observer *obs)
{
	int64_t offset = offset_of(tcp, side, packet->seq + (packet->tcp_flags & TCP_SYN ? 1 : 0));
	int64_t end = offset + (int64_t)packet->payload.left + packet->missing;
	struct tcp_payload *payload = tcp->payload;
	struct stream *stream = &payload->streams[side];
	struct reading reading;
	struct stream_reader reader = start_reading(&reading, tcp, side, obs);

	if (is_keep_alive(stream, offset, end))
		return 0;
	payload->highest[side] = GREATER(payload->highest[side], end);
	if (side == SIDE_CLIENT && offset != stream->next)
		hits_scan(obs->hits, packet->payload);
	if (side == SIDE_CLIENT && !tcp->sides[side].syn && offset >= stream->next)
		dialogue_retry(payload->talk, obs);
	if (side == SIDE_SERVER && obs->skips_unread && !payload->server_read)
		stream->next = GREATER(stream->next, offset);
	if (side == SIDE_SERVER && offset == stream->next)
		dialogue_overhear(payload->talk, packet->payload, obs);
	obs->held = offset != stream->next || stream->waiting != NULL || stream->next == 0;
	stream_add(stream, offset, packet->payload, packet->missing, &reader);
	if (stream->waiting != NULL && dialogue_unwanted(payload->talk, side) != UINT64_MAX)
		obs->inspected = true;
	if (side == SIDE_SERVER) {
		payload->server_read = obs->skips_unread && dialogue_reads_server(payload->talk);
		return 0;
	}
	stream->keeps_flight = obs->keys != NULL && obs->facts->decrypted != DECRYPTED_NO_TLS;
	note_retransmissions(stream, obs);
	obs->unread |= stream->overflowed || offset < 0;
	stream->overflowed = false;
	/* Bytes from before the stream's start reach no parser. */
	if (stream->unchecked || offset < 0 || is_past_any_window(tcp, end))
		observer_trait(obs, TRAIT_NAME_LOST);
	return ranges_add(&payload->sent, offset, end);
}

uint64_t
tcp_segment(struct tcp *tcp, const struct packet *packet, enum side side, struct observer *obs)
{
	struct tcp_side *from = &tcp->sides[side];

	if (tcp->payload != NULL)
		mem_prefetch(tcp->payload, sizeof *tcp->payload);
	note_flags(tcp, packet, side, obs->facts);
	if (side == SIDE_SERVER && (packet->tcp_flags & TCP_ACK))
		note_acknowledgement(tcp, packet, obs->facts);
	note_cookie(tcp, packet, side, obs->facts);
	note_end(tcp, packet);
	if (side == SIDE_CLIENT && (packet->tcp_flags & TCP_URG))
		note_urgent(tcp, packet, obs);
	if (packet->payload.left + packet->missing == 0)
		return 0;
	if (!from->anchored) {
		from->anchored = true;
		from->origin = packet->seq;
		observer_trait(obs, side == SIDE_CLIENT ? TRAIT_MIDSTREAM : 0);
	}
	need_payload(tcp, obs->facts);
	return read_payload(tcp, packet, side, obs);
}

static bool
is_open(const struct tcp *tcp)
{
	const struct tcp_side *client = &tcp->sides[SIDE_CLIENT],
	                      *server = &tcp->sides[SIDE_SERVER];

	return client->syn && server->syn && !client->fin && !server->fin && !client->reset &&
	    !server->reset;
}

static bool
skim_payload(struct tcp *tcp, const struct packet *packet, enum side side, struct flow_facts *facts,
    uint64_t *sent)
{
	struct tcp_payload *payload = tcp->payload;
	struct stream *stream = &payload->streams[side];
	struct cursor data = packet->payload;
	int64_t offset = offset_of(tcp, side, packet->seq), end = offset + (int64_t)data.left;
	struct observer obs = {.facts = facts};

	if (offset != stream->next || offset == 0 || stream->waiting != NULL ||
	    dialogue_unwanted(payload->talk, side) != UINT64_MAX ||
	    (side == SIDE_CLIENT && is_past_any_window(tcp, end)))
		return false;
	if (side == SIDE_SERVER)
		dialogue_overhear(payload->talk, data, &obs);
	while (data.left > 0)
		dialogue_bytes(payload->talk, side, &data, &obs);
	stream->next = end;
	payload->highest[side] = GREATER(payload->highest[side], end);
	if (side == SIDE_CLIENT)
		*sent = ranges_add(&payload->sent, offset, end);
	return true;
}

bool
tcp_skim(struct tcp *tcp, const struct packet *packet, enum side side, struct flow_facts *facts,
    uint64_t *sent)
{
	*sent = 0;
	if (tcp->payload == NULL || (packet->tcp_flags & ~TCP_PSH) != TCP_ACK ||
	    packet->missing > 0 || !is_open(tcp))
		return false;
	mem_prefetch(tcp->payload, sizeof *tcp->payload);
	note_cookie(tcp, packet, side, facts);
	if (packet->payload.left > 0 && !skim_payload(tcp, packet, side, facts, sent))
		return false;
	if (side == SIDE_SERVER)
		note_acknowledgement(tcp, packet, facts);
	return true;
}

bool
tcp_is_closed(const struct tcp *tcp)
{
	const struct tcp_side *server = &tcp->sides[SIDE_SERVER];

	/* A client could feign a reset, wait until we forget, and send the rest of its message. */
	return has_ended(tcp) &&
	    (server->reset || server->fin || tcp->payload == NULL ||
	        !dialogue_is_mid_message(tcp->payload->talk));
}

bool
tcp_may_go_on(const struct tcp *tcp, bool displaced)
{
	const struct tcp_side *server = &tcp->sides[SIDE_SERVER];

	if (tcp->grants == GRANTS_NONE || server->fin)
		return false;
	if (tcp_is_held_back(tcp) || tcp->payload == NULL ||
	    dialogue_is_reading(tcp->payload->talk))
		return true;
	/* A server's reset that came before it took any data may have left the handshake standing.
	 */
	return (displaced || tcp->sides[SIDE_CLIENT].reset || (server->reset && !tcp->over)) &&
	    tcp_is_opaque(tcp);
}

bool
tcp_is_opaque(const struct tcp *tcp)
{
	return tcp->payload != NULL && dialogue_is_opaque(tcp->payload->talk);
}

bool
tcp_is_held_back(const struct tcp *tcp)
{
	const struct tcp_payload *payload = tcp->payload;

	return tcp->grants != GRANTS_NONE && !tcp->sides[SIDE_SERVER].fin &&
	    (payload == NULL || may_start_elsewhere(tcp) ||
	        (payload->highest[SIDE_SERVER] == 0 &&
	            payload->streams[SIDE_CLIENT].acknowledged == 0));
}

int64_t
tcp_extent(const struct tcp *tcp)
{
	return tcp->payload != NULL ? tcp->payload->highest[SIDE_CLIENT] : 0;
}

bool
tcp_is_complete(const struct tcp *tcp)
{
	/* Only a FIN that came in order takes the acknowledgement past the last byte. */
	return tcp->sides[SIDE_CLIENT].fin && tcp->sides[SIDE_SERVER].fin && tcp->payload != NULL &&
	    tcp->payload->streams[SIDE_CLIENT].acknowledged > tcp_extent(tcp);
}

bool
tcp_start_is_unproven(const struct tcp *tcp)
{
	const struct tcp_side *client = &tcp->sides[SIDE_CLIENT];

	return tcp_extent(tcp) > 0 && (!client->syn || client->syn_payload > 0);
}

bool
tcp_shed(struct tcp *tcp)
{
	struct tcp_payload *payload = tcp->payload;
	struct stream *stream;

	if (!tcp->sides[SIDE_SERVER].fin || !tcp->sides[SIDE_CLIENT].fin || payload == NULL)
		return false;
	stream = &payload->streams[SIDE_CLIENT];
	if (stream->waiting != NULL)
		return false;
	if (dialogue_unwanted(payload->talk, SIDE_CLIENT) != UINT64_MAX) {
		/* A connection that is being decrypted never stops wanting bytes. */
		if (!stream->keeps_flight || stream->acknowledged < stream->next ||
		    dialogue_is_mid_message(payload->talk))
			return false;
		stream->forgotten = stream->next;
	}
	stream_forget(stream);
	return true;
}

void
tcp_resume(struct tcp *tcp, struct observer *obs)
{
	if (tcp->payload != NULL)
		dialogue_resume(tcp->payload->talk, obs);
}

uint64_t
tcp_finish(struct tcp *tcp, struct observer *obs)
{
	struct tcp_payload *payload = tcp->payload;
	struct stream_reader reader;
	struct reading reading;
	int64_t received;

	if (payload == NULL)
		return 0;
	received = payload->streams[SIDE_CLIENT].acknowledged - 1;
	reader = start_reading(&reading, tcp, SIDE_CLIENT, obs);
	stream_flush(&payload->streams[SIDE_CLIENT], received, &reader);
	note_retransmissions(&payload->streams[SIDE_CLIENT], obs);
	if (received > 0 &&
	    (may_start_elsewhere(tcp) ||
	        (tcp->began_ahead && payload->streams[SIDE_SERVER].next == 0)))
		observer_trait(obs, TRAIT_NAME_LOST);
	reader = start_reading(&reading, tcp, SIDE_SERVER, obs);
	stream_flush(&payload->streams[SIDE_SERVER], 0, &reader);
	dialogue_finish(payload->talk, has_ended(tcp) || tcp->sides[SIDE_CLIENT].fin, obs);
	return ranges_missing(&payload->sent, 0, received);
}

size_t
tcp_footprint(const struct tcp *tcp)
{
	const struct tcp_payload *payload = tcp->payload;

	if (payload == NULL)
		return 0;
	return sizeof *payload + dialogue_footprint(payload->talk) +
	    ranges_footprint(&payload->sent) + stream_footprint(&payload->streams[SIDE_CLIENT]) +
	    stream_footprint(&payload->streams[SIDE_SERVER]);
}

void
tcp_free(struct tcp *tcp)
{
	if (tcp->payload == NULL)
		return;
	dialogue_free(tcp->payload->talk);
	stream_free(&tcp->payload->streams[SIDE_CLIENT]);
	stream_free(&tcp->payload->streams[SIDE_SERVER]);
	ranges_free(&tcp->payload->sent);
	free(tcp->payload);
}
