/* The short form of a run, which all routes about runs share. Runs inside a transaction. */
#ifndef DAEMON_RUN_SUMMARY_H
#define DAEMON_RUN_SUMMARY_H

#include "common/document/coverage.h"
#include "daemon/api.h"

/* A part of a run's work. NULL is any. */
struct work_filter {
    const char *phase, *device;
};
#define ALL_WORK ((struct work_filter){NULL, NULL})

enum run_data {
    RUN_NO_DATA,
    RUN_SETUP_ONLY, /* it has not finished, and has not come to its first matmul, conv or attention
                     */
    RUN_HAS_DATA,
};

enum run_data run_data_of(struct db *db, int64_t run);

/* Adds the "run" member to `parent`. */
void run_write_facts(struct db *db, int64_t run, cJSON *parent);

/* Reads rows with the columns of run_totals: class, dtype, calls, flops, bytes and gpu_ns. */
void run_add_work(struct db *db, sqlite3_stmt *row, struct coverage *coverage);

/* Reads a few dozen rows, however many ops and ranks the run has. */
void run_add_totals(struct db *db, int64_t run, struct work_filter only, struct coverage *coverage);

/* Adds "gpu" with its shares alone, and returns it; NULL if it is null. */
cJSON *run_write_gpu_shares(struct db *db, int64_t run, cJSON *parent);

/* Adds "previous": the model's version before this run's, and the change since. */
void run_write_previous(const struct api_call *call, int64_t run, cJSON *parent);

/* An item of a list of runs: "run", "coverage", "gpu" and "previous". */
void run_item_write(const struct api_call *call, int64_t run, cJSON *item);

#endif
