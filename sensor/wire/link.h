/* Link headers and the tags between them and the network header. For packet.c alone. */
#ifndef SENSOR_WIRE_LINK_H
#define SENSOR_WIRE_LINK_H

#include "sensor/wire/packet.h"

/*
 * Consumes the headers, and sets `proto` to the frame type of what follows. False if they are cut
 * short or carry something that has no frame type.
 */
MUST_CHECK bool link_read(
    uint32_t link_type, struct cursor *cur, struct link_facts *link, uint32_t *proto);

#endif
