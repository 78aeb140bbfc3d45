/*
 * Checks a bundle. All of it is untrusted, and nothing in it is written.
 *
 * A bundle names the editions of the rules, parsers and reports that made it, and a forger can name
 * any. So an edition never turns a check off. At most it turns a fault into a reservation that says
 * as much as the fault would have said.
 */
#ifndef SCHEMA_BUNDLE_VERIFY_VERIFY_H
#define SCHEMA_BUNDLE_VERIFY_VERIFY_H

#include "classify/judge/verdict.h"
#include "schema/bundle/contents.h"
#include "schema/bundle/verify/parser_changes.h"
#include "sensor/secret/canary.h"

enum remark_kind {
	FAULT_DIFFERS,
	FAULT_MISSING,
	FAULT_EXTRA,
	FAULT_SUMS,
	FAULT_DATABASE,
	FAULT_VERDICT,
	FAULT_PACKETS,
	FAULT_DERIVED,
	FAULT_LAST = FAULT_DERIVED,
	/* This release would have it otherwise, and the edition that is named explains that. */
	RESERVATION_RULES,
	RESERVATION_PARSERS,
	RESERVATION_REPORT,
	REMARK_STRAY,
};
extern const char *const remark_words[];

/* Its text may hold anything, and does not outlast the call. */
struct remark {
	enum remark_kind kind;
	const char *file;
	int64_t flow_id; /* 0 unless it is about one flow */
	const char *message;
};

/* The release that checks. Tests stand in for later ones. */
struct verifier {
	int rules_edition, parsers_edition;
	struct judge *(*new_judge)(const struct rule_list *rules, bool trust_sni, int edition);
	const struct parser_change *parser_changes;
	const struct renderers *renderers;

	const struct canaries *canaries; /* to search the kept packets for, or NULL */
	/* Told of each at once, so that their number needs no bound. */
	void (*remark)(void *context, const struct remark *remark);
	void *context;
};

/* What was found, and how far the check went. */
struct verification {
	int64_t faults, reservations;
	int64_t new_leaks; /* flows that are not stored as leaks, but that this release calls so */
	int64_t files, runs, flows, flows_with_packets;
	int64_t flows_without_keys; /* with packets, but what the run decrypted stays unchecked */
	int64_t canary_hits, canary_hits_found; /* those stored, and those of them found again */
	int64_t rules_edition, parsers_edition, report_edition; /* the oldest named; 0 if none */
	bool redacted, has_signature;
	bool reports_by_figures; /* some report's wording could not be compared */
};

/* This release. The caller adds the last three members. */
struct verifier verifier_new(const struct renderers *renderers);
/* It fails, rather than finding a fault, only if no check could be made. */
int verify_bundle(
    const struct verifier *verifier, const char *path, struct verification *out, struct error *err);

#endif
