/* A run's ranks: their coverage, those that are missing, and those whose precision is not the
 * others'. Runs inside a transaction. */
#ifndef DAEMON_QUERY_RUN_RANKS_H
#define DAEMON_QUERY_RUN_RANKS_H

#include "common/run/run.h"
#include "daemon/db/db.h"

/* Fills in the run's missing and differing ranks. If it lists its ranks without their rows, it also
 * measures each by `by`. It makes no rows for that: a large run has 300,000 of those. */
void run_survey_ranks(struct db *db, int64_t key, struct measure_by by, struct run *run);

/* Processes with no rank, such as a launcher, count as this one. */
int64_t run_lowest_rank(struct db *db, int64_t run);

/* A run's sources that can have counts, for a query whose first parameter is the run. */
#define RANKED_SOURCES " FROM sources WHERE run = ?1 AND role IN ('process', 'imported')"

#endif
