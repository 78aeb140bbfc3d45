/* Host names as people type them, and as they stand on the wire. */
#ifndef CLASSIFY_RULES_HOSTNAME_H
#define CLASSIFY_RULES_HOSTNAME_H

#include "sensor/base/error.h"

/*
 * The name in lower-case ASCII (IDNA) without its final dot; the caller frees it. NULL, with the
 * cause, for what is no host name: a wildcard, an address, or a mistyped address.
 */
char *hostname_to_wire(const char *typed, struct error *err);
/* Whether `name` lies at any depth below `parent`. Both are in wire form. */
bool hostname_is_below(const char *name, const char *parent);

#endif
