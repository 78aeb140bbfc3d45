#include "sensor/flow/abandoned.h"

void
abandoned_track(struct abandoned *abandoned, struct flow *flow)
{
	const struct endpoints *ends = &flow->facts.ends;
	bool full = abandoned->ends.count == ABANDONED_MAX;

	if (ends->proto != PROTO_TCP || ends->place != PLACE_WIRE)
		return;
	if (tcp_start_is_unproven(&flow->tcp) &&
	    (full || map_find(&abandoned->ends, ends, sizeof *ends) != NULL))
		flow->facts.traits |= TRAIT_NAME_LOST;
	if (!full && flow->facts.opener == OPENER_LOCAL && tcp_may_go_on(&flow->tcp))
		map_add(&abandoned->ends, ends, sizeof *ends, NULL);
}

void
abandoned_free(struct abandoned *abandoned)
{
	map_free(&abandoned->ends, NULL);
}
