/*
 * Feeds a flow's kept packets through the pipeline again, and compares what comes out with its
 * stored facts. The packets may be only a part of the flow, so what they do not show is no fault
 * unless they are all there.
 */
#ifndef TOOLS_REPORT_REPLAY_H
#define TOOLS_REPORT_REPLAY_H

#include "schema/results/stored.h"
#include "tools/report/faults.h"

/* After audit_prepare. */
struct replay *replay_new(struct store *st, struct faults *faults);
/* Whether the flow had any packets. With `maybe_open`, it may have been stored before its end. */
bool replay_flow(struct replay *replay, const struct stored_flow *flow, bool maybe_open);
/* As with a query, a failure of the database itself comes out here. */
int replay_close(struct replay *replay, struct error *err);

#endif
