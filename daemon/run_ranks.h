/* What stands out among a run's ranks: those that are missing, and those whose precision is not
 * the others'. Runs inside a transaction. */
#ifndef DAEMON_RUN_RANKS_H
#define DAEMON_RUN_RANKS_H

#include "common/document/json.h"
#include "daemon/db.h"

/* Adds "missing_ranks" and "differing_ranks". It reads only the ranks' matmul, conv and attention
 * rows. */
void run_write_odd_ranks(struct db *db, int64_t run, cJSON *document);

/* Processes with no rank, such as a launcher, count as this one. */
int64_t run_lowest_rank(struct db *db, int64_t run);

/* A run's sources that can have counts, for a query whose first parameter is the run. */
#define RANKED_SOURCES " FROM sources WHERE run = ?1 AND role IN ('process', 'imported')"

#endif
