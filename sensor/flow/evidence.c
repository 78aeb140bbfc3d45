#include "sensor/flow/evidence.h"

#include <stdlib.h>

#include "sensor/base/memory.h"

bool
evidence_keep(struct evidence *evidence, const struct frame *frame, uint64_t number,
    const char *interface, bool outbound)
{
	struct kept_packet *packet;

	if (evidence->packets >= EVIDENCE_PACKETS_MAX || evidence->bytes >= EVIDENCE_BYTES_MAX)
		return false;
	packet = mem_alloc(sizeof *packet + frame->captured);
	*packet = (struct kept_packet){NULL, number, frame->time, interface, frame->captured,
	    frame->length, frame->link_type, outbound};
	if (frame->captured > 0)
		memcpy(packet->data, frame->data, frame->captured);
	*(evidence->first == NULL ? &evidence->first : &evidence->last->next) = packet;
	evidence->last = packet;
	evidence->footprint += (uint32_t)sizeof *packet + frame->captured;
	evidence->packets++;
	evidence->bytes += frame->captured;
	return true;
}

void
evidence_renew_cap(struct evidence *evidence)
{
	evidence->packets = evidence->bytes = 0;
}

void
evidence_drop(struct evidence *evidence)
{
	while (evidence->first != NULL) {
		struct kept_packet *packet = evidence->first;

		evidence->first = packet->next;
		free(packet);
	}
	evidence->footprint = 0;
}
