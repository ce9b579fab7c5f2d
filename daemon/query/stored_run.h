/* Loads a run from the database. Runs inside a transaction; errors stick to it. */
#ifndef DAEMON_QUERY_STORED_RUN_H
#define DAEMON_QUERY_STORED_RUN_H

#include "common/json/run_json.h"
#include "daemon/query/run_sums.h"

/* Loads the run's facts and these groups of enum run_members, measured by `by`. Without
 * WITH_ROWS it reads only sums, however large the run is. End with run_free. */
void stored_run_load(struct db *db, int64_t key, unsigned members, struct measure_by by,
                     struct run *run);

/* The same, straight into a JSON object. */
void stored_run_write(struct db *db, int64_t key, unsigned members, struct measure_by by,
                      cJSON *object);

/* Adds to the run's ops the rows of one op. */
void stored_run_load_op(struct db *db, int64_t key, const char *op, struct work_filter only,
                        struct run *run);

/* Whether it may have a finding of the kind numerics. Few runs do, and working findings out takes
 * too long for each run of a list. */
bool stored_run_may_be_unhealthy(struct db *db, int64_t key);

#endif
