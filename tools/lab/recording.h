/*
 * The demo's attempts as they were once captured, for hosts where they cannot be played. To record
 * them again after changing the scene or the agent, run `make demo-recording`.
 */
#ifndef TOOLS_LAB_RECORDING_H
#define TOOLS_LAB_RECORDING_H

#include "sensor/base/cursor.h"

/* The attempt in which the agent's tunnel gets through. */
enum { RECORDED_LEAK = 3 };

/* The pcapng file of the attempt with this number, counted from 1; empty if there is none. */
struct cursor recording_of(unsigned attempt);

#endif
