/* Keeps each source's health, and works out its run's. Runs inside the writer's transaction. */
#ifndef DAEMON_STORE_STORED_HEALTH_H
#define DAEMON_STORE_STORED_HEALTH_H

#include "common/format/wire.h"
#include "daemon/db/db.h"

/* Overwrites the stored numbers, so `source` must be from its latest report. */
void stored_health_update(struct db *db, int64_t key, const struct wire_source *source);

/* `skipped_steps` is the run's, or negative if it has no scaler. */
void stored_health_sum_up(struct db *db, int64_t run, int64_t skipped_steps);

#endif
