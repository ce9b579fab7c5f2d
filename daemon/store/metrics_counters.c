#include "daemon/store/metrics_counters.h"

#include "common/base/clock.h"
#include "daemon/query/run_sums.h"

#define OTHER_MODELS "(other)"

enum { MODELS_MAX = 500, RECENT_MS = 60000 };
static const int64_t MODEL_IDLE_MS = INT64_C(30) * 24 * 3600 * 1000;

struct counter_owner {
    struct db *db;
    int64_t run;
    bool has_own_name;
};

static bool has_room_for_model(struct db *db) {
    return db_run(db, "SELECT count(DISTINCT model) FROM work_counters", "") < MODELS_MAX;
}

static bool has_counters(struct db *db, int64_t run) {
    return db_run(db, "SELECT 1 FROM runs CROSS JOIN work_counters USING (model) WHERE key = ?",
                  "i", run) > 0;
}

/* Counting the models is too slow to repeat for each report of a run that has found no room. */
static bool is_among_others(struct db *db, int64_t run) {
    return db_run(db,
                  "SELECT 1 FROM counted_work, work_counters"
                  " WHERE run = ? AND model = '" OTHER_MODELS "' AND updated_ms > ?",
                  "ii", run, wall_ms() - RECENT_MS) > 0;
}

/* Work is never moved from one name to another, since Prometheus would take that for new work. So
 * a name keeps its place until it has long been idle, and the latecomers share one. */
static bool finds_place_for_model(struct db *db, int64_t run) {
    if (has_counters(db, run))
        return true;
    if (is_among_others(db, run))
        return false;
    if (has_room_for_model(db))
        return true;
    db_run(db,
           "DELETE FROM work_counters WHERE model IN"
           " (SELECT model FROM work_counters GROUP BY model HAVING max(updated_ms) < ?)",
           "i", wall_ms() - MODEL_IDLE_MS);
    return has_room_for_model(db);
}

static void raise_counter(struct counter_owner owner, const char *basis, const char *dtype,
                          double work) {
    db_run(
        owner.db,
        "INSERT INTO work_counters SELECT"
        " iif(?5, model, '" OTHER_MODELS "'), ?2, sampled, ?3,"
        " ?4 - coalesce(counted.work, 0), ?6 FROM runs LEFT JOIN counted_work AS counted"
        " ON (run, basis, dtype) = (?1, ?2, ?3) WHERE key = ?1 AND ?4 > coalesce(counted.work, 0)"
        " ON CONFLICT DO UPDATE SET work = work + excluded.work, updated_ms = ?6",
        "ittdii", owner.run, basis, dtype, work, (int64_t)owner.has_own_name, wall_ms());
    db_run(owner.db,
           "INSERT INTO counted_work VALUES (?, ?, ?, ?)"
           " ON CONFLICT DO UPDATE SET work = excluded.work WHERE excluded.work > work",
           "ittd", owner.run, basis, dtype, work);
}

void work_counters_update(struct db *db, int64_t run) {
    /* A short job's processes may report before its launch does. */
    if (db_run(db, "SELECT model IS NULL FROM runs WHERE key = ?", "i", run))
        return;
    struct coverage coverage = {0};
    run_add_totals(db, run, ALL_WORK, &coverage);
    if (coverage_default_basis(&coverage) < 0)
        return;
    const struct counter_owner owner = {db, run, finds_place_for_model(db, run)};
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        /* Where some bytes are not known, the rest alone would give a wrong share. */
        if (coverage_total(&coverage, basis) == 0)
            continue;
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            if (coverage.work[basis][dtype] > 0)
                raise_counter(owner, basis_names[basis], dtype_names[dtype],
                              coverage.work[basis][dtype]);
    }
}
