#include "sensor/file/boundary.h"

#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/file/census.h"
#include "sensor/file/interleave.h"
#include "sensor/file/stations.h"

enum { FRAMES_PER_PROGRESS = 4096 };

struct boundary {
	const struct capture_set *set;
	const struct boundary_listener *listener;
	struct locals locals;
	struct stations *stations;
	bool surveyed, census_taken;
	bool has_wire_frames; /* set by the survey: frames of a real interface, not of pflog */
	struct boundary_tally tally;
	uint64_t pflog_passes;
	/* Of the frames with one local end: whether the file bears --local out. */
	uint64_t confirmed, contradicted;
	/* Of those taken for inbound: what the file says, or else the MAC addresses. */
	uint64_t leaving_by_file, leaving_by_mac, arriving_by_mac;
};

/* Returns false once it has seen enough. */
typedef bool visitor(struct boundary *boundary, void *context, const struct capture_record *record,
    const struct packet *packet);

/* A pass of its own over the set. Damage is left for the caller's pass to report. */
static int
scan(struct boundary *boundary, visitor *visit, void *context, struct error *err)
{
	const struct boundary_listener *listener = boundary->listener;
	struct interleave *pass = interleave_new(boundary->set, NULL);
	const struct capture_record *record;
	struct packet packet;
	int got;

	for (uint64_t count = 1; (got = interleave_next(pass, &record, err)) > 0; count++) {
		packet_decode(&record->frame, &packet);
		if (!visit(boundary, context, record, &packet))
			break;
		if (count % FRAMES_PER_PROGRESS == 0 &&
		    !listener->progress(
		        listener->context, interleave_progress(pass), boundary->set->size)) {
			got =
			    error_set(err, "interrupted while looking for the local host's frames");
			break;
		}
	}
	interleave_free(pass);
	return got < 0 ? -1 : 0;
}

static bool
visit_for_stations(struct boundary *boundary, void *context, const struct capture_record *record,
    const struct packet *packet)
{
	struct placement placement = placement_of(&boundary->locals, record, packet);

	(void)context;
	if (record->frame.link_type != LINK_PFLOG && placement.ground != GROUND_LOOPBACK &&
	    !(record->marked && record->passage == PASSAGE_LOOPBACK))
		boundary->has_wire_frames = true;
	stations_learn(boundary->stations, &boundary->locals, packet, placement);
	stations_survey(boundary->stations, record, packet, placement);
	return true;
}

static int
survey(struct boundary *boundary, struct error *err)
{
	if (boundary->surveyed)
		return 0;
	boundary->surveyed = true;
	if (scan(boundary, visit_for_stations, NULL, err) < 0)
		return -1;
	stations_conclude(boundary->stations);
	return 0;
}

struct census_scan {
	struct census *census;
	bool has_direction; /* some frame got its direction from the file */
};

static bool
visit_for_census(struct boundary *boundary, void *context, const struct capture_record *record,
    const struct packet *packet)
{
	struct placement placement = placement_of(&boundary->locals, record, packet);
	struct census_scan *state = context;

	state->has_direction |=
	    placement.ground != GROUND_NONE && placement.ground != GROUND_LOOPBACK;
	census_add(state->census, packet, placement);
	return true;
}

static int
refuse_unclear_host(const struct census *census, struct error *err)
{
	char *likeliest = census_likeliest(census);

	error_set(err,
	    "the capture holds no directions, and no single host stands out as the one in every "
	    "conversation; name the local host with --local ADDRESS%s%s",
	    *likeliest != '\0' ? ". The likeliest: " : "", likeliest);
	free(likeliest);
	return -1;
}

/* With no host to be found, it fails only if the file gives no frame a direction either. */
static int
infer_locals(struct boundary *boundary, struct error *err)
{
	struct census_scan state = {.census = census_new()};
	int result = scan(boundary, visit_for_census, &state, err);
	struct locals *locals = &boundary->locals;

	boundary->census_taken = true;
	locals->prefixes =
	    mem_resize(locals->prefixes, CENSUS_LOCALS_MAX, sizeof *locals->prefixes);
	if (result == 0)
		locals->count = census_find_host(state.census, locals->prefixes);
	if (locals->count > 0) {
		locals->inferred = true;
		boundary->surveyed = false;
		boundary->listener->inferred(boundary->listener->context, locals);
	} else if (result == 0 && !state.has_direction) {
		result = refuse_unclear_host(state.census, err);
	}
	census_free(state.census);
	return result;
}

static bool
visit_for_first_ground(struct boundary *boundary, void *context,
    const struct capture_record *record, const struct packet *packet)
{
	enum ground *ground = context;

	*ground = placement_of(&boundary->locals, record, packet).ground;
	return *ground == GROUND_LOOPBACK;
}

/* Drops from the list each prefix that the packet matches. */
static bool
visit_for_matches(struct boundary *boundary, void *context, const struct capture_record *record,
    const struct packet *packet)
{
	struct locals *unmatched = context;
	size_t kept = 0;

	(void)boundary, (void)record;
	for (size_t i = 0; i < unmatched->count; i++)
		if (!prefix_contains(&unmatched->prefixes[i], &packet->src) &&
		    !prefix_contains(&unmatched->prefixes[i], &packet->dst))
			unmatched->prefixes[kept++] = unmatched->prefixes[i];
	unmatched->count = kept;
	return kept > 0;
}

static int
refuse_unmatched(struct boundary *boundary, const struct prefix *prefix, struct error *err)
{
	struct census_scan state = {.census = census_new()};
	char text[PREFIX_TEXT_SIZE], *likeliest;
	bool is_empty = boundary->set->files[boundary->set->count - 1].first_time < 0;

	if (scan(boundary, visit_for_census, &state, err) == 0) {
		likeliest = census_likeliest(state.census);
		error_set(err, "--local %s matches no packet%s%s", prefix_format(prefix, text),
		    is_empty                 ? ": the capture holds none"
		        : *likeliest != '\0' ? ". The likeliest hosts: "
		                             : "",
		    likeliest);
		free(likeliest);
	}
	census_free(state.census);
	return -1;
}

/* Each scan here usually ends within a few frames. */
static int
check_direction_is_known(struct boundary *boundary, struct error *err)
{
	struct locals unmatched = boundary->locals;
	enum ground first = GROUND_LOOPBACK;
	int result;

	if (unmatched.count == 0) {
		result = scan(boundary, visit_for_first_ground, &first, err);
		return result == 0 && first == GROUND_NONE ? infer_locals(boundary, err) : result;
	}
	unmatched.prefixes =
	    mem_copy(unmatched.prefixes, unmatched.count * sizeof *unmatched.prefixes);
	result = scan(boundary, visit_for_matches, &unmatched, err);
	if (result == 0 && unmatched.count > 0)
		result = refuse_unmatched(boundary, &unmatched.prefixes[0], err);
	free(unmatched.prefixes);
	return result;
}

struct boundary *
boundary_new(const struct capture_set *set, const struct prefix *prefixes, size_t count,
    const struct boundary_listener *listener, struct error *err)
{
	struct boundary *boundary = mem_alloc(sizeof *boundary);

	*boundary = (struct boundary){.set = set, .listener = listener, .stations = stations_new()};
	if (count > 0)
		boundary->locals = (struct locals){
		    .prefixes = mem_copy(prefixes, count * sizeof *prefixes), .count = count};
	if (check_direction_is_known(boundary, err) < 0) {
		boundary_free(boundary);
		return NULL;
	}
	return boundary;
}

static void
place(struct boundary *boundary, const struct capture_record *record, const struct packet *packet,
    struct placement *out)
{
	*out = placement_of(&boundary->locals, record, packet);
	stations_learn(boundary->stations, &boundary->locals, packet, *out);
	if (out->ground == GROUND_NONE &&
	    (out->passage = stations_place(boundary->stations, packet)) != PASSAGE_UNKNOWN)
		out->ground = GROUND_MAC;
}

/* Tries each remedy that has not been tried yet, the cheaper first. */
static int
place_with_survey(struct boundary *boundary, const struct capture_record *record,
    const struct packet *packet, struct placement *out, struct error *err)
{
	for (place(boundary, record, packet, out); out->ground == GROUND_NONE;
	     place(boundary, record, packet, out)) {
		int result;

		if (!boundary->surveyed && packet->link.src_mac != NULL)
			result = survey(boundary, err);
		else if (boundary->locals.count == 0 && !boundary->census_taken)
			result = infer_locals(boundary, err);
		else
			break;
		if (result < 0)
			return -1;
	}
	return 0;
}

/* --local has the last word, but a frame that it takes for inbound is never judged. */
static void
cross_check(struct boundary *boundary, const struct capture_record *record,
    const struct packet *packet, enum passage passage)
{
	enum direction stated = stated_direction(record, packet);
	bool inbound = passage == PASSAGE_IN;

	if (stated != DIRECTION_UNKNOWN) {
		boundary->confirmed += inbound == (stated == DIRECTION_IN);
		boundary->contradicted += inbound != (stated == DIRECTION_IN);
		boundary->leaving_by_file += inbound && stated == DIRECTION_OUT;
	} else if (inbound) {
		stated = stations_direction(boundary->stations, packet);
		boundary->arriving_by_mac += stated == DIRECTION_IN;
		boundary->leaving_by_mac += stated == DIRECTION_OUT;
	}
}

int
boundary_decide(struct boundary *boundary, const struct capture_record *record,
    const struct packet *packet, enum passage *out, struct error *err)
{
	struct boundary_tally *tally = &boundary->tally;
	struct placement placement;

	if (place_with_survey(boundary, record, packet, &placement, err) < 0)
		return -1;
	if (record->frame.link_type == LINK_PFLOG) {
		if (survey(boundary, err) < 0)
			return -1;
		tally->pflog++;
		boundary->pflog_passes +=
		    placement.passage == PASSAGE_OUT || placement.passage == PASSAGE_UNKNOWN;
		/* The interface's capture holds the same packet. */
		if (placement.ground == GROUND_PFLOG && boundary->has_wire_frames)
			placement.passage = PASSAGE_FOREIGN;
	} else if (placement.ground == GROUND_ADDRESS && placement.passage == PASSAGE_LOOPBACK) {
		tally->between_locals++;
	} else if (placement.ground == GROUND_ADDRESS) {
		cross_check(boundary, record, packet, placement.passage);
	} else if (placement.passage == PASSAGE_FOREIGN) {
		tally->foreign++;
	}
	tally->by_ground[placement.ground]++;
	tally->stopped += placement.passage == PASSAGE_FIREWALL;
	*out = placement.passage;
	return 0;
}

/* An interface's capture may be empty because pf let nothing out. */
static bool
is_pflog_alone(const struct boundary *boundary)
{
	if (boundary->tally.pflog == 0 || boundary->has_wire_frames)
		return false;
	for (size_t i = 0; i < boundary->set->count && boundary->pflog_passes == 0; i++)
		if (boundary->set->files[i].is_empty_wire_capture)
			return false;
	return true;
}

void
boundary_finish(const struct boundary *boundary)
{
	const struct boundary_listener *listener = boundary->listener;
	uint64_t by_file = boundary->tally.by_ground[GROUND_FILE];
	bool reversed = boundary->contradicted > boundary->confirmed;
	/* Generated and anonymised captures may have one pair of MAC addresses on every frame. */
	uint64_t disguised = (reversed ? 0 : boundary->leaving_by_file) +
	    (boundary->arriving_by_mac > 0 ? boundary->leaving_by_mac : 0);

	if (is_pflog_alone(boundary))
		listener->gap(listener->context, "pflog-alone", 1,
		    "pf logs only some packets; read the log together with a capture of the "
		    "interface");
	if (disguised > 0)
		listener->gap(listener->context, "direction-conflict", disguised,
		    "frames to a local address were taken for inbound, but the capture shows them "
		    "leaving");
	if (reversed && by_file > 0)
		listener->gap(listener->context, "direction-conflict", by_file,
		    "the file's directions run against --local, as on a guest's link, so those "
		    "that it gives "
		    "other frames may be reversed; capture on that link alone, as Ethernet");
}

const struct locals *
boundary_locals(const struct boundary *boundary)
{
	return &boundary->locals;
}

const struct boundary_tally *
boundary_tally(const struct boundary *boundary)
{
	return &boundary->tally;
}

void
boundary_free(struct boundary *boundary)
{
	if (boundary == NULL)
		return;
	stations_free(boundary->stations);
	free(boundary->locals.prefixes);
	free(boundary);
}
