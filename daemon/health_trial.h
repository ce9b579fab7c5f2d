/* Finds out whether the daemon can store. The writer's thread alone. Start from {0}. */
#ifndef DAEMON_HEALTH_TRIAL_H
#define DAEMON_HEALTH_TRIAL_H

#include "common/buffer.h"
#include "daemon/db.h"

/* A disk that is nearly full may take a trial's one page, and still refuse reports. */
struct health_record {
    int64_t failing_until_ms;
    struct error failure;
};

/* After each batch of reports. `failure` is NULL if it was committed. */
void health_note_commit(struct health_record *record, const struct error *failure);

/* Commits a write that changes nothing, and gives an ANSWER. */
void health_try(const struct health_record *record, struct db *db, struct buffer *reply);

#endif
