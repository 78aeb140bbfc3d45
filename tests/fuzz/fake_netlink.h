/*
 * Takes the place of libmnl's socket functions in the programs that link it, so that the readers of
 * netlink messages run unchanged, and no request reaches the kernel.
 */
#ifndef TESTS_FUZZ_FAKE_NETLINK_H
#define TESTS_FUZZ_FAKE_NETLINK_H

#include <libmnl/libmnl.h>

#include "sensor/base/cursor.h"

/* Each message of a script is a type, and a payload behind a length. These types are no message. */
enum { SCRIPT_PAUSE, SCRIPT_OVERRUN };

/* Every socket takes its messages from `script`. A pause ends a dump, or empties a socket. */
void fake_netlink_play(struct cursor *script);
/* The script's next message in a block of exactly its size, for the caller to free; or NULL. */
struct nlmsghdr *fake_netlink_next(struct cursor *script);

#endif
