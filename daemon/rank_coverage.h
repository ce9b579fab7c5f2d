/* The coverage of a run's ranks, without making their rows: a large run has 300,000 of those.
 * Runs inside a transaction; errors stick to it. */
#ifndef DAEMON_RANK_COVERAGE_H
#define DAEMON_RANK_COVERAGE_H

#include "common/document/coverage.h"
#include "daemon/db.h"

/* What the series that were met last are. Start from {0}, and keep it from rank to rank. */
struct series_memo {
    struct series_facts {
        int64_t key;
        int op_class, dtype; /* negative for a series that is not an op's */
    } slots[2048];
};

/* Adds the ops of the sources whose keys the query gives. */
void rank_coverage_add(struct db *db, sqlite3_stmt *sources, struct series_memo *memo,
                       struct coverage *coverage);

#endif
