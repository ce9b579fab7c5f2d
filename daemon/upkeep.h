/* The writer's work that no request asks for: it gives up on sources that have fallen silent,
 * removes runs that are past their retention, and hands back disk space and memory. */
#ifndef DAEMON_UPKEEP_H
#define DAEMON_UPKEEP_H

#include "daemon/store.h"

#define ENV_RETENTION "AMPPROF_RETENTION"
#define ENV_LOST_AFTER "AMPPROF_LOST_AFTER"

#define UPKEEP_NEVER INT64_MAX

struct upkeep {
    int64_t retention_ms; /* 0: runs are kept for good */
    int64_t lost_after_ms;
    uint64_t failures;
};

/* Reads the two variables. */
int upkeep_init(struct upkeep *upkeep, struct error *error);

/* How soon after a write there can be work, in milliseconds. Any thread. */
int64_t upkeep_soonest(const struct upkeep *upkeep);

/* For the writer's thread. Returns the milliseconds until there is more to do, or UPKEEP_NEVER. */
int64_t upkeep_run(struct upkeep *upkeep, struct store *store);

#endif
