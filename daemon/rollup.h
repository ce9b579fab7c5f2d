/* Works out what follows from a run's sources: status, steps, totals and blind spots.
 * Runs inside the writer's transaction; errors stick to `db`. */
#ifndef DAEMON_ROLLUP_H
#define DAEMON_ROLLUP_H

#include "daemon/db.h"

void rollup_run(struct db *db, int64_t run);

#endif
