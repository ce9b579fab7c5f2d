/* Reads and writes all of a run's rows of run_counts at once. Errors stick to `db`. */
#ifndef DAEMON_RUN_COUNTS_H
#define DAEMON_RUN_COUNTS_H

#include "daemon/count_set.h"
#include "daemon/db.h"

/* Appends to `set`, which is empty. */
void run_counts_load(struct db *db, int64_t run, struct count_set *set);

/* Takes the table from `stored`, which it holds now, to `wanted`. */
void run_counts_save(struct db *db, int64_t run, const struct count_set *stored,
                     const struct count_set *wanted);

/* Gives the connection the function that saving needs. Returns SQLite's code. */
int run_counts_register(sqlite3 *connection);

#endif
