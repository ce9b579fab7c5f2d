/* The writer's work that no request asks for: it gives up on sources that have fallen silent,
 * removes runs that are past their retention, and hands back disk space and memory. */
#ifndef DAEMON_SERVICE_UPKEEP_H
#define DAEMON_SERVICE_UPKEEP_H

#include "common/env/time_text.h"
#include "daemon/store/store.h"

#define ENV_LOST_AFTER "AMPPROF_LOST_AFTER"

#define UPKEEP_NEVER INT64_MAX

struct upkeep {
    int64_t keep_ms;    /* the retention; 0 if runs are kept for good */
    int64_t checked_ms; /* when the clock was last checked, by CLOCK_BOOTTIME; 0 if never */
    int64_t lost_after_ms;
    uint64_t failures;
};

/* Reads ENV_RETENTION and ENV_LOST_AFTER. */
int upkeep_init(struct upkeep *upkeep, struct error *error);

/* How soon after a write there can be work, in milliseconds. Any thread. */
int64_t upkeep_soonest(const struct upkeep *upkeep);

/* For the writer's thread. Returns the milliseconds until there is more to do, or UPKEEP_NEVER. */
int64_t upkeep_run(struct upkeep *upkeep, struct store *store);

#endif
