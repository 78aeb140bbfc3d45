/* What the tap's netlink sockets have in common. Failures leave their cause in errno. */
#ifndef SENSOR_TAP_NLSOCKET_H
#define SENSOR_TAP_NLSOCKET_H

#include <libmnl/libmnl.h>

#include "sensor/base/common.h"

/* A bound socket that never blocks, with as much of `buffer_size` as is allowed (0: default). */
struct mnl_socket *nlsocket_open(int protocol, unsigned groups, size_t buffer_size);
/* Takes NULL. */
void nlsocket_close(struct mnl_socket *socket);
/*
 * Sends requests, which the kernel handles before the call returns, and gives each reply to
 * `reply`, which may be NULL. Returns -1 if any was refused.
 */
int nlsocket_ask(
    struct mnl_socket *socket, const void *requests, size_t size, mnl_cb_t reply, void *context);
/* How many messages did not fit the socket since it was opened. */
uint32_t nlsocket_drops(const struct mnl_socket *socket);

#endif
