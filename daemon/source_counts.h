/* Each source's cumulative counts. They are stored as one value, so that a report costs one write
 * and not one for each row. Errors stick to `db`.
 *
 * Queries read them as the virtual table
 *     source_counts (source, series, calls, flops, bytes, gpu_ns)
 * and must say which source they want. */
#ifndef DAEMON_SOURCE_COUNTS_H
#define DAEMON_SOURCE_COUNTS_H

#include "daemon/count_set.h"
#include "daemon/db.h"

/* Replaces the content of `set`. */
void source_counts_load(struct db *db, int64_t source, struct count_set *set);
void source_counts_save(struct db *db, int64_t source, const struct count_set *set);

/* Adds to one entry of `set`, with the errors that a sum in SQL would give. */
void source_counts_add(struct db *db, struct count_set *set, struct count_entry part);

/* Gives the connection the virtual table. Returns SQLite's code. */
int source_counts_register(sqlite3 *connection);

#endif
