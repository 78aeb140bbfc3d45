/* Two private network namespaces joined by a veth pair, and nothing else. Linux only. */
#ifndef TOOLS_LAB_NETWORK_H
#define TOOLS_LAB_NETWORK_H

#include <netinet/in.h>

#include "sensor/base/error.h"

struct servers;

/*
 * Opens the servers on the far side, and moves this process to the host's side for good. Only
 * their sockets and this process hold the namespaces, so both vanish with it. Without the
 * privilege for that, it first becomes root of a user namespace. Call it before any thread starts.
 */
int network_enter(struct servers *servers, struct error *err);

/* `address` is one of the scene's. */
struct sockaddr_in network_address(const char *address, uint16_t port);

#endif
