/* Follows each op's set of dtypes through a row of runs, oldest first.
 * Set the first three members, and end with dtype_changes_free. Runs inside a transaction. */
#ifndef DAEMON_DTYPE_CHANGES_H
#define DAEMON_DTYPE_CHANGES_H

#include "daemon/run_summary.h"

struct dtype_changes {
    struct db *db;
    const char *op; /* NULL for all ops that compute, in their floating dtypes */
    struct work_filter only;
    void *series, *ops; /* trees, so that each name is read once and not once for each run */
    struct buffer seen; /* pointers to the ops of the run in hand */
    bool failed;        /* memory ran out */
};

/* Adds "changed_ops" and "changes" to `point`, and with one op its "dtypes". The point has its
 * "run" already, which must last until the end. */
void dtype_changes_write(struct dtype_changes *changes, int64_t run, cJSON *point);

void dtype_changes_free(struct dtype_changes *changes);

#endif
