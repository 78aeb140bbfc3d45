/* Compares what a flow sends with what went into the tunnels that it fits. */
#include "sensor/base/memory.h"
#include "sensor/flow/relay_graph.h"

/* So much of one tunnel shows that a flow is no other's: a hello has its random by then. */
enum { TELLING_SIZE = 64 };

static struct tunnel_bytes *
open_tunnel(struct relays *relays, struct relay_request *request)
{
	if (request->tunnel == NULL) {
		request->tunnel = mem_zeroed(1, sizeof *request->tunnel);
		relay_rank_again(relays, &request->fits);
	}
	/* Beyond the head, only a proof by bytes needs them. */
	if (request->answered && !request->tunnel->stopped && !relay_needs_bytes(request))
		tunnel_bytes_release(request->tunnel, &relays->held);
	return request->tunnel;
}

/* Its bytes went somewhere, and a proxy may have altered them into those of another tunnel. */
static bool
lacks_its_flow(const struct relay_request *request)
{
	return request->granted && request->tunnel != NULL &&
	    request->fits.by_rank[RANK_BYTES] == 0;
}

/* So that a request which hangs does not gather every flow that is opened meanwhile. */
static void
shed_misfits(struct relays *relays, struct relay_end *upstream, const char *target)
{
	for (size_t i = upstream->fits.count; i-- > 0;) {
		struct fit *fit = upstream->fits.all[i];

		if (fit->likeness == LIKENESS_OTHER &&
		    !(lacks_its_flow(fit->request) &&
		        strcmp(fit->request->cause.target, target) != 0))
			relay_remove_fit(relays, fit);
	}
}

/* `bytes` is empty for a hole. */
static void
compare(struct relays *relays, struct relay_end *upstream, struct cursor bytes, uint64_t size)
{
	bool changed = upstream->sent == 0;
	const char *told_target = NULL;

	for (size_t i = 0; i < upstream->fits.count; i++) {
		struct fit *fit = upstream->fits.all[i];
		struct tunnel_bytes *tunnel = fit->request->tunnel;
		enum likeness likeness = LIKENESS_UNKNOWN;

		if (fit->likeness == LIKENESS_OTHER)
			continue;
		if (bytes.left > 0)
			likeness = tunnel == NULL
			    ? LIKENESS_OTHER
			    : tunnel_bytes_match(tunnel, upstream->sent, bytes, &relays->held);
		changed |= likeness > fit->likeness;
		fit->likeness = GREATER(fit->likeness, likeness);
		if (upstream->sent < TELLING_SIZE && upstream->sent + size >= TELLING_SIZE &&
		    fit->likeness != LIKENESS_OTHER && bytes.left > 0 && fit->request->granted)
			told_target = fit->request->cause.target;
	}
	upstream->sent += size;
	if (told_target != NULL)
		shed_misfits(relays, upstream, told_target);
	if (changed) {
		relay_rank_again(relays, &upstream->fits);
		upstream->is_stale = true;
		relays->changes++;
	}
}

void
relay_on_bytes(void *context, struct cursor bytes)
{
	const struct relay_flow *flow = context;
	struct relays *relays = flow->relays;
	struct relay_end *end = *flow->end;

	if (end == NULL)
		return;
	if (end->tunnel != NULL)
		tunnel_bytes_add(open_tunnel(relays, end->tunnel), bytes, &relays->held);
	else if (end->fits.count > 0)
		compare(relays, end, bytes, bytes.left);
	if (end->next_tunnel != NULL)
		end->tunnel = end->next_tunnel;
	end->next_tunnel = NULL;
}

void
relay_on_hole(void *context, uint64_t size)
{
	const struct relay_flow *flow = context;
	struct relays *relays = flow->relays;
	struct relay_end *end = *flow->end;

	if (end == NULL)
		return;
	if (end->tunnel != NULL)
		tunnel_bytes_skip(open_tunnel(relays, end->tunnel), size);
	else if (end->fits.count > 0)
		compare(relays, end, cur_make(NULL, 0), size);
}

bool
relay_wants_bytes(void *context)
{
	const struct relay_flow *flow = context;
	const struct relay_end *end = *flow->end;

	if (end == NULL)
		return false;
	if (end->tunnel != NULL)
		return end->tunnel->tunnel == NULL || !end->tunnel->tunnel->stopped;
	for (size_t i = 0; i < end->fits.count; i++)
		if (end->fits.all[i]->likeness == LIKENESS_SAME)
			return true;
	return false;
}
