/* Stores the agent's claims. Writes happen in the caller's transaction. */
#ifndef SCHEMA_RESULTS_CLAIMS_H
#define SCHEMA_RESULTS_CLAIMS_H

/* A claim that is stored already changes only when a longer transcript has brought its result. */
#define CLAIMS_ON_CONFLICT                                                                         \
	"ON CONFLICT DO UPDATE SET outcome = excluded.outcome"                                     \
	" WHERE outcome = 'unknown' AND excluded.outcome <> 'unknown'"

#endif
