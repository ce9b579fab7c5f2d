/* What the sums of a run's work tell, without its rows. Runs inside a transaction. */
#ifndef DAEMON_QUERY_RUN_SUMS_H
#define DAEMON_QUERY_RUN_SUMS_H

#include <string.h>

#include "common/run/run.h"
#include "daemon/db/db.h"

/* A part of a run's work. NULL is any. */
struct work_filter {
    const char *phase, *device;
};
#define ALL_WORK ((struct work_filter){NULL, NULL})

/* The filter in SQL, for a query that takes its phase and its device as ?2 and ?3. */
#define AND_WORK_FILTER " AND (?2 IS NULL OR phase = ?2) AND (?3 IS NULL OR device = ?3)"

static inline bool work_filter_passes(struct work_filter only, const struct op_row *row) {
    return (!only.phase || strcmp(only.phase, phase_names[row->phase]) == 0) &&
           (!only.device || strcmp(only.device, row->device) == 0);
}

enum run_data {
    RUN_NO_DATA,
    RUN_SETUP_ONLY, /* it is unfinished, and has not come to its first matmul, conv or attention */
    RUN_HAS_DATA,
};

enum run_data run_data_of(struct db *db, int64_t run);

/* As run_has_blind_spot. */
bool run_is_blind_to(struct db *db, int64_t run, const char *kinds);

/* Reads rows with the columns of run_totals: class, dtype, calls, flops, bytes, gpu_ns and time_ns.
 */
void run_add_work(struct db *db, sqlite3_stmt *row, struct coverage *coverage);

/* Reads a few dozen rows, however many ops and ranks the run has. */
void run_add_totals(struct db *db, int64_t run, struct work_filter only, struct coverage *coverage);

/* Finds the model's version before the run's, and the change from its work to `work`. */
void run_load_previous(struct db *db, int64_t key, const struct coverage *work,
                       struct measure_by by, struct run *run);

#endif
