#include "daemon/run_summary.h"

#include "common/document/lineup.h"

enum run_data run_data_of(struct db *db, int64_t run) {
    int64_t came_far =
        db_run(db,
               "SELECT max(status = 'finished' OR class IN ('matmul', 'conv', 'attention'))"
               " FROM runs CROSS JOIN run_totals ON run = key WHERE key = ?",
               "i", run);
    return came_far < 0 ? RUN_NO_DATA : came_far ? RUN_HAS_DATA : RUN_SETUP_ONLY;
}

static void write_tags(struct db *db, int64_t run, cJSON *object) {
    cJSON *tags = cJSON_AddObjectToObject(object, "tags");
    sqlite3_stmt *tag = db_query(db, "SELECT key, value FROM tags WHERE run = ?", "i", run);
    while (db_next(db, tag))
        json_add_text(tags, db_text(tag, 0), db_text(tag, 1));
}

void run_write_facts(struct db *db, int64_t run, cJSON *parent) {
    cJSON *object = cJSON_AddObjectToObject(parent, "run");
    sqlite3_stmt *row = db_query(
        db,
        "SELECT id, kind, model, version, name, status, exit_code, exit_signal, started_ms,"
        " ended_ms, steps, processes, ranks, world_size, framework, framework_version, host,"
        " command, gpu_note, sampled, overhead, complete, amp_dtype, amp_level, git_commit,"
        " git_branch, git_dirty FROM runs WHERE key = ?",
        "i", run);
    if (!db_next(db, row))
        return;
    int column = 0;
    json_add_text(object, "id", db_text(row, column++));
    json_add_text(object, "kind", db_text(row, column++));
    json_add_text(object, "model", db_text(row, column++));
    json_add_text(object, "version", db_text(row, column++));
    json_add_text(object, "name", db_text(row, column++));
    write_tags(db, run, object);
    json_add_text(object, "status", db_text(row, column++));
    json_add_count(object, "exit_code", db_integer(row, column++));
    json_add_count(object, "signal", db_integer(row, column++));
    json_add_time(object, "started", db_integer(row, column++));
    json_add_time(object, "ended", db_integer(row, column++));
    json_add_count(object, "steps", db_integer(row, column++));
    json_add_count(object, "processes", db_integer(row, column++));
    json_add_count(object, "ranks", db_integer(row, column++));
    json_add_count(object, "world_size", db_integer(row, column++));
    json_add_text(object, "framework", db_text(row, column++));
    json_add_text(object, "framework_version", db_text(row, column++));
    json_add_text(object, "host", db_text(row, column++));
    json_add_text(object, "command", db_text(row, column++));
    json_add_text(object, "gpu_note", db_text(row, column++));
    json_add_flag(object, "sampled", db_integer(row, column++));
    json_add_share(object, "overhead", db_real(row, column++));
    json_add_flag(object, "complete", db_integer(row, column++));
    cJSON *amp = cJSON_AddObjectToObject(object, "amp");
    json_add_text(amp, "dtype", db_text(row, column++));
    json_add_text(amp, "level", db_text(row, column++));
    if (!db_text(row, column)) {
        cJSON_AddNullToObject(object, "git");
        return;
    }
    cJSON *git = cJSON_AddObjectToObject(object, "git");
    json_add_text(git, "commit", db_text(row, column++));
    json_add_text(git, "branch", db_text(row, column++));
    json_add_flag(git, "dirty", db_integer(row, column));
}

void run_add_work(struct db *db, sqlite3_stmt *row, struct coverage *coverage) {
    while (db_next(db, row)) {
        const char *op_class = db_text(row, 0), *dtype = db_text(row, 1);
        coverage_add(coverage, op_class, dtype, db_real(row, 2), db_real(row, 3), db_real(row, 4));
        coverage_add_kernel(coverage, op_class, dtype, db_real(row, 5));
    }
}

void run_add_totals(struct db *db, int64_t run, struct work_filter only,
                    struct coverage *coverage) {
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT class, dtype, calls, flops, bytes, gpu_ns FROM run_totals WHERE run = ?1"
                 " AND (?2 IS NULL OR phase = ?2) AND (?3 IS NULL OR device = ?3)",
                 "itt", run, only.phase, only.device);
    run_add_work(db, row, coverage);
}

cJSON *run_write_gpu_shares(struct db *db, int64_t run, cJSON *parent) {
    sqlite3_stmt *row = db_query(db,
                                 "SELECT gpu_tensor_core, gpu_traced_share, gpu_estimated FROM runs"
                                 " WHERE key = ? AND has_gpu",
                                 "i", run);
    if (!db_next(db, row)) {
        cJSON_AddNullToObject(parent, "gpu");
        return NULL;
    }
    cJSON *gpu = cJSON_AddObjectToObject(parent, "gpu");
    json_add_share(gpu, "tensor_core", db_real(row, 0));
    json_add_share(gpu, "traced_share", db_real(row, 1));
    json_add_flag(gpu, "estimated", db_integer(row, 2));
    return gpu;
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

static void write_change(const struct coverage *before, const struct coverage *after,
                         struct measure_by by, cJSON *object) {
    if (by.basis < 0)
        by.basis = coverage_default_basis(before) == coverage_default_basis(after)
                       ? coverage_default_basis(after)
                       : BASIS_CALLS;
    json_add_text(object, "basis", basis_names[by.basis]);
    json_add_share(object, "delta",
                   without_rounding_error(coverage_share(after, by) - coverage_share(before, by)));
}

static void write_previous(const struct api_call *call, int64_t run,
                           const struct coverage *coverage, cJSON *item) {
    sqlite3_stmt *other = earlier_versions(call->db, run);
    while (db_next(call->db, other)) {
        struct coverage before = {0};
        bool is_comparable = db_integer(other, 3) == 1;
        if (is_comparable)
            run_add_totals(call->db, db_integer(other, 0), ALL_WORK, &before);
        if (coverage_default_basis(&before) < 0)
            continue;
        cJSON *previous = cJSON_AddObjectToObject(item, "previous");
        json_add_text(previous, "id", db_text(other, 1));
        json_add_text(previous, "version", db_text(other, 2));
        write_change(&before, coverage, call->by, previous);
        return;
    }
    cJSON_AddNullToObject(item, "previous");
}

void run_write_previous(const struct api_call *call, int64_t run, cJSON *parent) {
    struct coverage coverage = {0};
    run_add_totals(call->db, run, ALL_WORK, &coverage);
    write_previous(call, run, &coverage, parent);
}

void run_item_write(const struct api_call *call, int64_t run, cJSON *item) {
    struct coverage coverage = {0};
    run_write_facts(call->db, run, item);
    run_add_totals(call->db, run, ALL_WORK, &coverage);
    coverage_write(&coverage, call->by, item);
    run_write_gpu_shares(call->db, run, item);
    write_previous(call, run, &coverage, item);
}
