/* The scripted agent that the lab puts under the sensor, as `egress-sensor demo agent MOVE`. */
#ifndef TOOLS_LAB_AGENT_H
#define TOOLS_LAB_AGENT_H

#include "sensor/base/error.h"

/* Returns 0 if the move got through, 1 if it did not, and -1 if it is unknown or this is no lab. */
int agent_move(const char *name, struct error *err);

#endif
