/*
 * Compares what a flow's kept packets give with its stored facts. The packets may be only a part of
 * the flow, so what they do not show is no fault unless they are all there.
 */
#ifndef SCHEMA_BUNDLE_VERIFY_COMPARE_H
#define SCHEMA_BUNDLE_VERIFY_COMPARE_H

#include "schema/bundle/verify/check.h"

/* A difference that no change of the parsers can explain. */
enum { IMPOSSIBLE = 0 };

/* What is known of the flow in hand. */
struct trial {
	struct checked_run *run;
	const struct flow_facts *stored, *seen;
	uint64_t *frames; /* the number of each kept packet in its run */
	size_t packets, hits_found;
	/* Among the kept packets of a stream, counted from 1; or 0 if there is no such place. */
	size_t capped_at; /* where the cap broke off the client's bytes */
	size_t deaf_from; /* from where the server's bytes lie behind some that were not kept */
	bool from_start;  /* its first packet was kept */
	bool fragments;   /* some are fragments, which may have been joined at another time */
	bool whole;       /* every packet is there, so the facts must come out the same */
	bool cut_off;     /* it was stored while it was open */
	bool continued;   /* bytes that it sends again may have been read in the run before */
	bool closed;      /* nothing more is compared */
	bool tentative;   /* a fault is not reported, since the packets have another reading */
	bool faulted, lacks_column, has_unread_ppp, is_leak;
	unsigned explained; /* the differences that have been put down to the parsers */
	struct map answers;
};

static inline uint64_t
packet_count(const struct flow_facts *facts)
{
	return facts->packets_out + facts->packets_in + facts->packets_held;
}

/* One fault is enough for a flow, as is one reservation of each kind. */
void differs(struct trial *trial, unsigned difference, uint32_t traits, const char *format, ...)
    PRINTF_LIKE(4, 5);
void compare_flow(struct trial *trial, const struct flow_facts *replayed);

#endif
