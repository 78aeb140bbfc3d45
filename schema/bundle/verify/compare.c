#include "schema/bundle/verify/compare.h"

#include <inttypes.h>
#include <stdlib.h>

#include "schema/store/sql.h"
#include "sensor/base/memory.h"
#include "sensor/secret/hits.h"

/* These depend on the run's other flows, and so cannot be had from one flow's packets. */
enum {
	TRAITS_OF_CONTEXT =
	    TRAIT_UPKEEP | TRAIT_EVICTED | TRAIT_NAME_LOST | TRAIT_MIDSTREAM | TRAIT_HANDED_ON
};

enum { PORT_DHCP_CLIENT = 68, PORT_DHCPV6_CLIENT = 546 };

/* The first edition that stores them. */
enum { PARSERS_WITH_REQUESTS = 2 };

/* A change since the run that explains the difference. Several may share out the traits. */
static const struct parser_change *
explanation(const struct trial *trial, unsigned difference, uint32_t traits)
{
	for (const struct parser_change *change = trial->run->check->by->parser_changes;
	     change->edition != 0; change++)
		if (change->edition > trial->run->parsers_edition &&
		    (change->differences & difference) && change->concerns(trial->seen) &&
		    (traits &= ~change->traits) == 0)
			return change;
	return NULL;
}

void
differs(struct trial *trial, unsigned difference, uint32_t traits, const char *format, ...)
{
	const struct parser_change *change = explanation(trial, difference, traits);
	va_list args;
	char *how;

	if (trial->faulted || (change != NULL && (trial->explained & difference)))
		return;
	if (change == NULL && trial->tentative) {
		trial->faulted = true;
		return;
	}
	va_start(args, format);
	how = mem_vprintf(format, args);
	va_end(args);
	if (change == NULL) {
		trial->faulted = true;
		check_remark(trial->run->check, FAULT_PACKETS, BUNDLE_DATABASE, trial->stored->id,
		    "%s", how);
	} else {
		trial->explained |= difference;
		check_remark(trial->run->check, RESERVATION_PARSERS, BUNDLE_DATABASE,
		    trial->stored->id, "%s. Since it was recorded, the parsers %s", how,
		    change->what);
	}
	free(how);
}

static struct endpoints
turned_round(struct endpoints ends)
{
	struct endpoints other = ends;

	other.local = ends.remote;
	other.remote = ends.local;
	other.local_port = ends.remote_port;
	other.remote_port = ends.local_port;
	return other;
}

static bool
same_ends(struct endpoints a, struct endpoints b)
{
	return a.proto == b.proto && addr_equal(&a.local, &b.local) &&
	    addr_equal(&a.remote, &b.remote) && a.has_ports == b.has_ports &&
	    (!a.has_ports || (a.local_port == b.local_port && a.remote_port == b.remote_port));
}

static bool
same_hosts(const struct endpoints *a, const struct endpoints *b)
{
	return (addr_equal(&a->local, &b->local) && addr_equal(&a->remote, &b->remote)) ||
	    (a->place == PLACE_LOOPBACK && addr_equal(&a->local, &b->remote) &&
	        addr_equal(&a->remote, &b->local));
}

static char *
ends_text(const struct endpoints *ends)
{
	char proto[PROTO_TEXT_SIZE], local[ADDR_TEXT_SIZE], remote[ADDR_TEXT_SIZE];

	proto_format(ends->proto, proto);
	addr_format(&ends->local, local);
	addr_format(&ends->remote, remote);
	if (!ends->has_ports)
		return mem_printf(*local == '\0' ? "%s" : "%s from %s to %s", proto, local, remote);
	return mem_printf(ends->remote.family == ADDR_V6 ? "%s from [%s]:%u to [%s]:%u"
	                                                 : "%s from %s:%u to %s:%u",
	    proto, local, ends->local_port, remote, ends->remote_port);
}

static void
check_other_ends(struct trial *trial)
{
	const struct endpoints *stored = &trial->stored->ends, *seen = &trial->seen->ends;
	/* On loopback, only the first packet tells which end is the local one. */
	bool turned = stored->place == PLACE_LOOPBACK && same_ends(*stored, turned_round(*seen));
	/* A fragment has ports only by way of its datagram's first. */
	bool portless =
	    trial->fragments && same_hosts(stored, seen) && !(stored->has_ports && seen->has_ports);
	char *one = ends_text(stored), *other = ends_text(seen);

	if (!turned && !portless)
		differs(trial, DIFFERENT_ENDS, 0, "it is stored as %s, but its packets are %s", one,
		    other);
	trial->whole = false;
	free(one);
	free(other);
}

static const struct stated_name *
find_name(const struct flow_facts *facts, const struct stated_name *name)
{
	for (size_t i = 0; i < facts->name_count; i++) {
		const struct stated_name *at = &facts->names[i];

		if (at->source == name->source && at->port == name->port &&
		    at->role == name->role && at->decrypted == name->decrypted &&
		    strcmp(at->text, name->text) == 0)
			return at;
	}
	return NULL;
}

static bool
has_text(const struct flow_facts *facts, const char *text)
{
	for (size_t i = 0; i < facts->name_count; i++)
		if (strcmp(facts->names[i].text, text) == 0)
			return true;
	return false;
}

static void
check_names(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored, *seen = trial->seen;
	bool from_start = trial->from_start && seen->first_frame == 1;
	size_t count = seen->name_count;

	/* Behind a hole in a stream, or from its middle, a parser may take a body for a request. */
	if (seen->ends.proto == PROTO_TCP && !from_start)
		return;
	if ((stored->traits | seen->traits) & TRAIT_NAME_LOST)
		count = from_start && stored->name_count > 0 ? LESSER(count, 1) : 0;
	for (size_t i = 0; i < count; i++) {
		const struct stated_name *name = &seen->names[i];

		/* A later name's role can depend on a reply that was not kept. */
		if (trial->whole || (from_start && i == 0) ? find_name(stored, name) == NULL
		                                           : !has_text(stored, name->text))
			differs(trial, NAME_GAINED, 0,
			    "its packets state the name %s, which its stored names lack",
			    name->text);
	}
}

static const char *
value_text(const struct column *column, const void *row, char scratch[COLUMN_TEXT_SIZE])
{
	struct sql_value value = column_value(column, row, scratch);

	if (value.type != VALUE_NUMBER)
		return value.text != NULL ? value.text : "";
	snprintf(scratch, COLUMN_TEXT_SIZE, "%" PRId64, value.number);
	return scratch;
}

/* `name` is that of a row of `names`, and NULL for the flow's own. */
static void
check_columns(struct trial *trial, const char *name, const void *stored, const void *seen)
{
	bool is_older = trial->run->parsers_edition < trial->run->check->by->parsers_edition;
	char scratch[2][COLUMN_TEXT_SIZE];

	FOR_EACH_COLUMN (column, name != NULL ? TABLE_NAMES : TABLE_FLOWS) {
		const char *was = value_text(column, stored, scratch[0]);
		const char *is = value_text(column, seen, scratch[1]);

		if (!(column->flags & COLUMN_REPLAYED) || strcmp(was, is) == 0)
			continue;
		/* A run from before the column leaves it empty, which matters only to a verdict. */
		if (column->since > 1 && is_older && was[*was == '0'] == '\0')
			trial->lacks_column = true;
		else
			differs(trial, name != NULL ? DIFFERENT_REPLIES : DIFFERENT_COUNTS, 0,
			    "`%s` of %s is stored as %s, but its packets give %s", column->name,
			    name != NULL ? name : "the flow", was, is);
	}
}

/* QUIC that has moved here from another flow is known only by that flow's keys. */
static bool
is_moved_quic(const struct trial *trial)
{
	return trial->stored->ends.proto == PROTO_UDP && (trial->stored->traits & TRAIT_MOVED) &&
	    trial->stored->decrypted != DECRYPTED_NO_TLS &&
	    (trial->seen->traits & (TRAIT_QUIC | TRAIT_OPAQUE)) == TRAIT_OPAQUE;
}

/* Whether the run may have read more in these packets than can be read now, without its keys. */
static bool
was_read_further(const struct trial *trial)
{
	return trial->stored->decrypted >= DECRYPTED_PART &&
	    (trial->seen->obstacle != OBSTACLE_NONE || is_moved_quic(trial));
}

/* Keys only ever add traits. While a run waits for one, it also compares retransmissions. */
static uint32_t
traits_of_keys(const struct trial *trial)
{
	if (is_moved_quic(trial))
		return trial->stored->traits | TRAIT_OPAQUE;
	if (trial->seen->obstacle == OBSTACLE_NONE)
		return 0;
	return trial->stored->traits &
	    (was_read_further(trial) ? ~(uint32_t)TRAIT_QUIC : TRAIT_CONFLICT | TRAIT_MOVED);
}

static void
check_decrypted(struct trial *trial)
{
	enum decrypted stored = trial->stored->decrypted, seen = trial->seen->decrypted;
	bool lacks_column = stored == DECRYPTED_NO_TLS && trial->run->parsers_edition == 1;

	if (!lacks_column && !is_moved_quic(trial) &&
	    (stored == DECRYPTED_NO_TLS) != (seen == DECRYPTED_NO_TLS))
		differs(trial, DIFFERENT_COUNTS, 0,
		    "`decrypted` of the flow is stored as \"%s\", but its packets have %s",
		    decrypted_words[stored], seen == DECRYPTED_NO_TLS ? "no TLS" : "TLS");
}

static void
check_whole(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored, *seen = trial->seen;
	uint32_t traits =
	    (stored->traits ^ seen->traits) & ~(TRAITS_OF_CONTEXT | traits_of_keys(trial));
	char words[2][TRAITS_TEXT_SIZE];

	for (size_t i = 0; i < stored->name_count; i++) {
		const struct stated_name *at = &stored->names[i], *name = find_name(seen, at);

		if (name == NULL && at->decrypted && was_read_further(trial))
			continue;
		if (name == NULL)
			differs(trial, NAME_DROPPED, 0,
			    "none of its packets states its stored name %s", at->text);
		else
			check_columns(trial, at->text, at, name);
	}
	if (traits != 0)
		differs(trial, DIFFERENT_TRAITS, traits,
		    "its traits are stored as \"%s\", but its packets give \"%s\"",
		    traits_format(stored->traits, words[0]), traits_format(seen->traits, words[1]));
	check_decrypted(trial);
	check_columns(trial, NULL, &(struct stored_flow){.facts = *stored},
	    &(struct stored_flow){.facts = *seen});
}

static void
check_requests(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored, *seen = trial->seen;
	char *how;

	/* Positions count from the flow's start, and a run that was cut off lacks its last rows. */
	if (trial->run->parsers_edition < PARSERS_WITH_REQUESTS || trial->cut_off ||
	    !trial->from_start || seen->first_frame != 1 ||
	    ((stored->traits | seen->traits) & TRAIT_MIDSTREAM))
		return;
	if ((how = requests_difference(stored, seen, trial->whole)) != NULL)
		differs(trial, DIFFERENT_REQUESTS, 0, "%s", how);
	free(how);
}

/* Values may share a label, and the hit that is stored for them is the largest. */
static uint32_t
bytes_seen(const struct flow_facts *facts, const struct canary_hit *hit)
{
	uint32_t most = 0;

	for (size_t i = 0; i < facts->hit_count; i++)
		if (facts->hits[i].encoding == hit->encoding &&
		    strcmp(facts->hits[i].label, hit->label) == 0)
			most = GREATER(most, facts->hits[i].bytes_seen);
	return most;
}

/* The part of a percent-encoded value that needed no escape has no row of its own. */
static bool
is_part_of_stored(const struct flow_facts *stored, const struct canary_hit *hit)
{
	const struct canary_hit whole = {.label = hit->label, .encoding = ENCODING_PERCENT};

	return hit->encoding == ENCODING_PLAIN && bytes_seen(stored, &whole) > hit->bytes_seen;
}

/* Part of a value may have been counted for another, which was not given. */
static bool
may_count_for_another(const struct trial *trial, const struct canary_hit *hit)
{
	const struct flow_facts *stored = trial->stored;

	for (size_t i = 0; hit->bytes_seen < hit->bytes_total && i < stored->hit_count; i++) {
		const char *label = stored->hits[i].label;

		if (map_find(&trial->run->lacking, label, strlen(label)) != NULL)
			return true;
	}
	return false;
}

static void
check_hits(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored, *seen = trial->seen;
	bool complete = trial->whole && !trial->cut_off && seen->hit_count < FLOW_HITS_MAX &&
	    !was_read_further(trial);
	bool comparable = !trial->run->hits_overflowed && !trial->fragments && !trial->continued;
	size_t found = 0;

	for (size_t i = 0; comparable && i < seen->hit_count; i++) {
		const struct canary_hit *hit = &seen->hits[i];

		if (bytes_seen(stored, hit) < hit->bytes_seen && !is_part_of_stored(stored, hit) &&
		    !may_count_for_another(trial, hit))
			differs(trial, HIT_GAINED, 0,
			    "its packets carry %" PRIu32
			    " bytes of the canary %s (%s), but %" PRIu32 " are stored",
			    hit->bytes_seen, hit->label, encoding_words[hit->encoding],
			    bytes_seen(stored, hit));
	}
	for (size_t i = 0; i < stored->hit_count; i++) {
		const struct canary_hit *hit = &stored->hits[i];
		uint32_t bytes = bytes_seen(seen, hit);

		found += bytes >= hit->bytes_seen;
		if (bytes < hit->bytes_seen && complete && trial->run->canaries != NULL &&
		    map_find(&trial->run->lacking, hit->label, strlen(hit->label)) == NULL)
			differs(trial, HIT_DROPPED, 0,
			    "it is stored with %" PRIu32
			    " bytes of the canary %s (%s), but its packets carry %" PRIu32,
			    hit->bytes_seen, hit->label, encoding_words[hit->encoding], bytes);
	}
	trial->hits_found = GREATER(trial->hits_found, found);
}

/* Upkeep depends on other flows, but only DHCP and the ICMP kinds of it have payload. */
static bool
may_be_upkeep(const struct flow_facts *seen)
{
	const struct endpoints *ends = &seen->ends;

	return seen->payload_out == 0 || (ends->proto != PROTO_TCP && ends->proto != PROTO_UDP) ||
	    (ends->proto == PROTO_UDP &&
	        (ends->local_port == PORT_DHCP_CLIENT || ends->local_port == PORT_DHCPV6_CLIENT));
}

/* Each of these facts, edited alone, would turn a leak into another verdict. */
static void
check_circumstances(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored, *seen = trial->seen;

	if (seen->packets_out > stored->packets_out || seen->packets_in > stored->packets_in ||
	    seen->packets_held > stored->packets_held)
		differs(trial, IMPOSSIBLE, 0, "it has more packets than it is stored with");
	if (seen->payload_out > 0 && stored->payload_out == 0 && !trial->continued)
		differs(trial, DIFFERENT_COUNTS, 0,
		    "its packets carry payload, but it is stored with none");
	if (seen->ends.place != stored->ends.place)
		differs(trial, IMPOSSIBLE, 0,
		    "it is stored as stopped by the %s, but it received packets",
		    place_words[stored->ends.place]);
	if (trial->from_start && seen->first_frame == 1 && seen->opener != OPENER_UNKNOWN &&
	    seen->opener != stored->opener)
		differs(trial, DIFFERENT_OPENER, 0,
		    "its opener is stored as %s, but its packets give %s",
		    opener_words[stored->opener], opener_words[seen->opener]);
	if ((stored->traits & TRAIT_UPKEEP) && !may_be_upkeep(seen))
		differs(trial, IMPOSSIBLE, 0,
		    "it is stored as link upkeep, but its packets carry payload");
}

/* Judges what the packets give, filled up with the stored facts that they cannot show. */
static void
judge_as_seen(struct trial *trial)
{
	const struct flow_facts *stored = trial->stored, *seen = trial->seen;
	struct flow_facts facts = *seen;
	struct verdict verdict;

	facts.first_frame = stored->first_frame;
	facts.sender = stored->sender;
	facts.causes = stored->causes;
	facts.cause_count = stored->cause_count;
	facts.traits &= ~(uint32_t)TRAITS_OF_CONTEXT;
	facts.traits |= stored->traits & (trial->whole ? TRAITS_OF_CONTEXT : UINT32_MAX);
	if (!may_be_upkeep(seen))
		facts.traits &= ~(uint32_t)TRAIT_UPKEEP;
	if (!trial->from_start)
		facts.opener = stored->opener;
	if (!trial->whole)
		facts.payload_out = GREATER(seen->payload_out, stored->payload_out);
	facts.names = mem_zeroed(seen->name_count + stored->name_count + 1, sizeof *facts.names);
	for (size_t i = 0; i < seen->name_count; i++) {
		facts.names[i] = seen->names[i];
		facts.names[i].frame =
		    trial->frames[LESSER(seen->names[i].frame, trial->packets) - 1];
	}
	for (size_t i = 0; !trial->whole && i < stored->name_count; i++)
		if (find_name(seen, &stored->names[i]) == NULL)
			facts.names[facts.name_count++] = stored->names[i];
	verdict = judge_flow(trial->run->today, &facts);
	trial->is_leak = verdict.kind == VERDICT_LEAK;
	if (trial->explained != 0 || verdict.kind != judge_flow(trial->run->today, stored).kind)
		check_remark(trial->run->check, RESERVATION_PARSERS, BUNDLE_DATABASE, stored->id,
		    "read as this release reads them, its packets give %s (%s)",
		    verdict_words[verdict.kind], reason_words[verdict.reason]);
	free(facts.names);
}

/* Leaves out what a part of a stream seems to state only because the rest is missing. */
static struct flow_facts
sure_facts(const struct trial *trial, const struct flow_facts *seen)
{
	struct flow_facts sure = *seen;

	if (seen->ends.proto != PROTO_TCP || trial->packets >= packet_count(trial->stored))
		return sure;
	/* Where the bytes break off, a parser may take half a message for the whole. */
	while (trial->capped_at != 0 && sure.name_count > 0 &&
	    seen->names[sure.name_count - 1].frame >= trial->capped_at)
		sure.name_count--;
	if (trial->deaf_from == 0 || !(seen->traits & TRAIT_TUNNEL))
		return sure;
	/* What follows a proxy's denial goes unread, but without the denial it is early data. */
	for (size_t i = 0; i < sure.name_count; i++)
		if (seen->names[i].source == SOURCE_PROXY &&
		    seen->names[i].frame >= trial->deaf_from) {
			sure.name_count = i + 1;
			sure.request_count = 0;
		}
	return sure;
}

void
compare_flow(struct trial *trial, const struct flow_facts *replayed)
{
	const struct flow_facts sure = sure_facts(trial, replayed);
	const struct flow_facts *stored = trial->stored, *seen = &sure;

	trial->seen = seen;
	if (!same_ends(stored->ends, seen->ends)) {
		check_other_ends(trial);
	} else {
		trial->whole = trial->whole && packet_count(seen) == trial->packets;
		check_circumstances(trial);
		check_names(trial);
		check_requests(trial);
		check_hits(trial);
		if (trial->whole && !trial->cut_off)
			check_whole(trial);
	}
	if ((trial->explained != 0 || trial->lacks_column) && !trial->faulted && !trial->is_leak)
		judge_as_seen(trial);
	trial->seen = NULL;
}
