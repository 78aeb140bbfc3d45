/* Finds planted secrets in outbound bytes, at a cost that does not grow with their number. */
#ifndef SENSOR_SECRET_CANARY_H
#define SENSOR_SECRET_CANARY_H

#include "sensor/facts/facts.h"

enum { CANARY_SIZE_MIN = 12, CANARY_SIZE_MAX = 8192, CANARIES_MAX = 10000 };
#define CANARY_BYTES_MAX MIB

struct canaries *canaries_new(void);
/* Copies both. Fails on a value or a total outside the bounds above. */
int canaries_add(struct canaries *set, const char *label, struct cursor value, struct error *err);
size_t canaries_count(const struct canaries *set);
const char *canaries_label(const struct canaries *set, size_t index);
struct cursor canaries_value(const struct canaries *set, size_t index);
/* For each of the 256 bytes, whether it can stand in a match that is not encoded. */
const bool *canaries_bytes(const struct canaries *set);
bool canaries_have_non_ascii(const struct canaries *set);
void canaries_free(struct canaries *set);

/* CANARY_SIZE_MIN or more bytes of a value. Those of several count for the one that goes furthest.
 */
struct canary_match {
	size_t index, offset, size;
	enum encoding encoding;
	bool shared; /* some are in another value too */
	bool tied;   /* all are, and this one merely sorts first */
	bool open;   /* they end where the searched bytes do */
};

/* Told of each match, perhaps more than once. */
typedef void canary_found(void *context, const struct canary_match *match);
/* Whether the bytes of a match are in the value `index` too. */
bool canaries_share(const struct canaries *set, const struct canary_match *match, size_t index);

void canaries_scan(
    const struct canaries *set, struct cursor bytes, canary_found *found, void *context);
/* The same, where the bytes and all values are known to be ASCII. */
void canaries_scan_ascii(
    const struct canaries *set, struct cursor bytes, canary_found *found, void *context);
/*
 * For text that was scanned as it was sent, and whose escapes are now undone. `origins` says of
 * each byte how it was sent, as in unescape.h. With NULL, this is canaries_scan.
 */
void canaries_scan_unescaped(const struct canaries *set, struct cursor bytes,
    const uint8_t *origins, canary_found *found, void *context);
/* The same, for hex, base32 and base64 alone. */
void canaries_scan_encoded(const struct canaries *set, struct cursor bytes, const uint8_t *origins,
    canary_found *found, void *context);

#endif
