/* Asking the kernel for a list over netlink, and reading the attributes of its messages. */
#ifndef SENSOR_LIVE_NETLINK_H
#define SENSOR_LIVE_NETLINK_H

#include <libmnl/libmnl.h>

#include "sensor/base/cursor.h"

enum { NETLINK_BUFFER_SIZE = 64 * 1024 };

/* A bound socket that no program inherits, or NULL with errno set. */
struct mnl_socket *netlink_open(int bus, int flags);
/* Sends `request` as a dump of `type`, and gives each answer to `take`. -1 leaves errno set. */
int netlink_dump(int bus, uint16_t type, struct cursor request, mnl_cb_t take, void *context);

/* Copies a message's fixed header into `header`, and gives the attributes behind it. */
MUST_CHECK bool netlink_split(
    const struct nlmsghdr *message, void *header, size_t size, struct cursor *attributes);
/* The value of the first attribute of `type`. Its `at` is NULL if there is none. */
struct cursor netlink_attribute(struct cursor attributes, uint16_t type);
/* 0 if there is none. */
uint32_t netlink_u32(struct cursor attributes, uint16_t type);
/* "" if there is none. */
const char *netlink_text(struct cursor attributes, uint16_t type);

#endif
