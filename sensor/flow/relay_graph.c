/* Makes and frees the fits, and keeps their counts. */
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/flow/relay_graph.h"

struct relay_end *
relay_need_end(const struct relay_flow *flow)
{
	struct relays *relays = flow->relays;
	struct relay_end *end = *flow->end;

	if (end != NULL)
		return end;
	*flow->end = end = mem_zeroed(1, sizeof *end);
	end->facts = flow->facts;
	end->owner = flow->owner;
	end->own = flow->facts->sender;
	end->after = relays->ends;
	if (end->after != NULL)
		end->after->before = end;
	return relays->ends = end;
}

void
relay_free_if_done(struct relays *relays, struct relay_request *request)
{
	if (request->client != NULL || request->is_waiting || request->fits.count > 0)
		return;
	if (request->tunnel != NULL)
		tunnel_bytes_release(request->tunnel, &relays->held);
	free(request->tunnel);
	free(request->cause.target);
	free(request->fits.all);
	free(request);
}

static void
append(struct fits *fits, struct fit *fit)
{
	if (fits->count == fits->capacity) {
		fits->capacity = GREATER(fits->capacity * 2, 2);
		fits->all = mem_resize(fits->all, fits->capacity, sizeof(struct fit *));
	}
	fits->all[fits->count++] = fit;
}

static void
take_out(struct fits *fits, const struct fit *fit, bool is_counted)
{
	size_t at = fits->count - 1;

	while (fits->all[at] != fit)
		at--;
	fits->all[at] = fits->all[--fits->count];
	fits->by_rank[fit->rank] -= is_counted;
}

void
relay_remove_fit(struct relays *relays, struct fit *fit)
{
	take_out(&fit->upstream->fits, fit, true);
	take_out(&fit->request->fits, fit, fit->upstream->facts->ends.place == PLACE_WIRE);
	relay_free_if_done(relays, fit->request);
	free(fit);
	relays->fit_count--;
	relays->changes++;
}

void
relay_add_fit(const struct relay_flow *flow, struct relay_request *request, enum timing timing)
{
	struct relays *relays = flow->relays;
	struct fit *fit;

	if (request->fits.count == RELAY_FLOWS_PER_REQUEST_MAX ||
	    relays->fit_count == RELAY_FITS_MAX) {
		flow->facts->traits |= TRAIT_NAME_LOST;
		request->past_rival = RANK_BYTES;
		return;
	}
	fit = mem_alloc(sizeof *fit);
	*fit = (struct fit){request, relay_need_end(flow), RANK_NONE,
	    timing != TIMING_ANY ? LIKENESS_SAME : LIKENESS_OTHER, timing};
	append(&request->fits, fit);
	append(&fit->upstream->fits, fit);
	request->fits.by_rank[RANK_NONE] += flow->facts->ends.place == PLACE_WIRE;
	fit->upstream->fits.by_rank[RANK_NONE]++;
	fit->upstream->is_stale = true;
	relay_rank(fit);
	relays->fit_count++;
	relays->changes++;
}

bool
relay_rank_again(struct relays *relays, const struct fits *fits)
{
	bool changed = false;

	for (size_t i = 0; i < fits->count; i++)
		changed |= relay_rank(fits->all[i]);
	relays->changes += changed;
	return changed;
}
