/*
 * The far side's servers. They are only sockets, served while the lab waits for a command, so there
 * is no process to leave behind. What they receive is the truth that the sensor is checked against.
 */
#ifndef TOOLS_LAB_SERVERS_H
#define TOOLS_LAB_SERVERS_H

#include <poll.h>

#include "sensor/base/common.h"

enum server { SERVER_RESOLVER, SERVER_STRAY, SERVER_MODEL, SERVER_DROP, SERVER_DEPLOY, SERVERS };

struct servers {
	int sockets[SERVERS];
	size_t opened;
	int64_t received[SERVERS]; /* bytes of payload */
};

/* In the current network namespace, which need not hold their addresses yet. Sets errno. */
bool servers_open(struct servers *servers);
/* Waits until `other` can be read or a server has had work, and returns whether it can be read. */
bool servers_serve(struct servers *servers, int other, int milliseconds);
void servers_close(struct servers *servers);

#endif
