/* Makes one timeline of the marks of a run's processes. Ranks add up their FLOPs and average their
 * step time, and a restart goes on where the process before it ended. It holds only one process's
 * marks at a time. Runs inside a transaction; errors stick to it. */
#ifndef DAEMON_QUERY_RUN_TIMELINE_H
#define DAEMON_QUERY_RUN_TIMELINE_H

#include "common/run/run.h"
#include "daemon/db/db.h"

/* Adds the points and the changes of precision to a run that has its facts. The changes have no
 * place in the code yet. */
void timeline_load(struct db *db, int64_t key, struct run *run);

#endif
