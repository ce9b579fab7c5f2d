/* Stores counts: a run's, and each source's cumulative ones. A source's are one value, so that a
 * report costs one write and not one for each row. Errors stick to `db`.
 *
 * Queries read those as the virtual table
 *     source_counts (source, series, calls, flops, bytes, time_ns)
 * and must say which source they want. */
#ifndef DAEMON_DB_STORED_COUNTS_H
#define DAEMON_DB_STORED_COUNTS_H

#include "daemon/db/count_set.h"
#include "daemon/db/db.h"

/* Replaces the content of `set`. */
void source_counts_load(struct db *db, int64_t source, struct count_set *set);
void source_counts_save(struct db *db, int64_t source, const struct count_set *set);

/* Adds to one entry of `set`, with the errors that a sum in SQL would give. */
void source_counts_add(struct db *db, struct count_set *set, struct count_entry part);

/* Appends all of a run's rows of run_counts to `set`, which is empty. */
void run_counts_load(struct db *db, int64_t run, struct count_set *set);

/* Takes the table from `stored`, which it holds now, to `wanted`. */
void run_counts_save(struct db *db, int64_t run, const struct count_set *stored,
                     const struct count_set *wanted);

/* Gives the connection the virtual table, and the function that saving needs. */
void stored_counts_register(struct db *db);

#endif
