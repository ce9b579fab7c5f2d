#include "daemon/query/run_sums.h"

#include "common/model/notes.h"
#include "common/run/gpu_time.h"

enum run_data run_data_of(struct db *db, int64_t run) {
    int64_t came_far = db_run(db,
                              "SELECT max(status = 'finished' OR basis_includes('flops', class))"
                              " FROM runs CROSS JOIN run_totals ON run = key WHERE key = ?",
                              "i", run);
    return came_far < 0 ? RUN_NO_DATA : came_far ? RUN_HAS_DATA : RUN_SETUP_ONLY;
}

bool run_is_blind_to(struct db *db, int64_t run, const char *kinds) {
    return db_run(db,
                  "SELECT 1 FROM blind_spots WHERE run = ?"
                  " AND instr(' ' || ? || ' ', ' ' || kind || ' ')",
                  "it", run, kinds) > 0;
}

void run_add_work(struct db *db, sqlite3_stmt *row, struct coverage *coverage) {
    while (db_next(db, row)) {
        int op_class = vocabulary_find(op_class_names, CLASS_COUNT, db_text(row, 0));
        int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 1));
        coverage_add(coverage, op_class, dtype,
                     (struct op_amounts){db_real(row, 2), db_real(row, 3), db_real(row, 4),
                                         db_real(row, 6)});
        coverage_add_kernel(coverage, op_class, dtype, db_real(row, 5));
    }
}

/* The totals have no kernels' names, and few runs miss enough for those to matter. */
static void add_missed_time(struct db *db, int64_t run, struct work_filter only,
                            struct coverage *coverage) {
    coverage->ops_weigh_graphs = !run_is_blind_to(db, run, BLIND_IN_GRAPHS);
    if (!coverage->has_own_kernels &&
        db_run(db,
               "SELECT 2 * total(gpu_ns * (class = 'other')) > ?4"
               " FROM run_totals WHERE run = ?1" AND_WORK_FILTER,
               "ittd", run, only.phase, only.device, coverage_total(coverage, BASIS_GPU_TIME)) <= 0)
        return;
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT op, family, tensor_core, time_ns FROM run_counts"
                 " CROSS JOIN series ON series.key = series"
                 " WHERE run = ?1 AND kind = 'kernel' AND class = 'other'" AND_WORK_FILTER,
                 "itt", run, only.phase, only.device);
    while (db_next(db, row))
        coverage_add_missed(
            coverage, &(struct gpu_row){.op = db_text(row, 0),
                                        .family = db_text(row, 1),
                                        .op_class = CLASS_OTHER,
                                        .tensor_core = (word_index)vocabulary_find(
                                            tensor_core_names, TENSOR_CORE_COUNT, db_text(row, 2)),
                                        .time_ns = db_integer(row, 3)});
}

void run_add_totals(struct db *db, int64_t run, struct work_filter only,
                    struct coverage *coverage) {
    sqlite3_stmt *row = db_query(db,
                                 "SELECT class, dtype, calls, flops, bytes, gpu_ns, time_ns"
                                 " FROM run_totals WHERE run = ?1" AND_WORK_FILTER,
                                 "itt", run, only.phase, only.device);
    run_add_work(db, row, coverage);
    coverage->has_own_kernels = run_is_blind_to(db, run, BLIND_OWN_KERNELS);
    if (coverage_total(coverage, BASIS_GPU_TIME) > 0)
        add_missed_time(db, run, only, coverage);
}

/* The search is bounded, so that a long row of runs with no data costs no more than a short one. */
static sqlite3_stmt *earlier_versions(struct db *db, int64_t run) {
    return db_query(
        db,
        "SELECT other.key, other.id, other.version,"
        " (other.kind = 'static') = (this.kind = 'static')"
        " FROM runs AS this CROSS JOIN versions AS own USING (model, version)"
        " CROSS JOIN versions AS earlier ON earlier.model = this.model"
        "  AND (earlier.first_ms, earlier.first_run) < (own.first_ms, own.first_run)"
        " CROSS JOIN runs AS other ON other.model = this.model AND other.version = earlier.version"
        " WHERE this.key = ? ORDER BY earlier.first_ms DESC, earlier.first_run DESC,"
        " other.started_ms DESC, other.key DESC LIMIT 32",
        "i", run);
}

void run_load_previous(struct db *db, int64_t key, const struct coverage *work,
                       struct measure_by by, struct run *run) {
    sqlite3_stmt *other = earlier_versions(db, key);
    while (db_next(db, other)) {
        struct coverage before = {0};
        bool is_comparable = db_integer(other, 3) == 1;
        if (is_comparable)
            run_add_totals(db, db_integer(other, 0), ALL_WORK, &before);
        int basis = coverage_default_basis(&before);
        if (basis < 0)
            continue;
        int own = coverage_default_basis(work);
        if (by.basis < 0)
            by.basis = own < 0 ? BASIS_CALLS : coverage_shared_basis(basis, own);
        run->previous =
            (struct run_previous){true, (word_index)by.basis, run_keep(run, db_text(other, 1)),
                                  run_keep(run, db_text(other, 2)),
                                  .delta = without_rounding_error(coverage_share(work, by) -
                                                                  coverage_share(&before, by))};
        return;
    }
}
