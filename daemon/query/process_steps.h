/* Where each process's steps lie among its run's. Within a rank, processes that ran one after
 * another (a restart) add up, and those that ran side by side (ranks with no RANK) do not. Runs
 * inside a transaction, one walk at a time; errors stick to it. */
#ifndef DAEMON_QUERY_PROCESS_STEPS_H
#define DAEMON_QUERY_PROCESS_STEPS_H

#include "daemon/db/db.h"

enum counted_steps { ALL_STEPS, SKIPPED_STEPS };
enum { EVERY_RANK = -1 };

struct process_steps {
    int64_t source, rank;
    int64_t before, own; /* the steps of the processes that it came after, and its own */
    bool has_scaler;

    struct db *db;
    sqlite3_stmt *rows;
    int64_t longest, latest_end_ms; /* of those beside it */
};

/* Walks the processes that took steps, by rank and then as they started. `like` is a source that is
 * walked even without steps, with only the others of its rank; or EVERY_RANK. */
struct process_steps process_steps_start(struct db *db, int64_t run, enum counted_steps counted,
                                         int64_t like);
bool process_steps_next(struct process_steps *walk);

int64_t process_steps_before(struct db *db, int64_t run, int64_t source);

#endif
