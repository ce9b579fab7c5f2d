#include "daemon/run_summary.h"

#include "common/document/coverage.h"

static void write_tags(struct db *db, int64_t run, cJSON *object) {
    cJSON *tags = cJSON_AddObjectToObject(object, "tags");
    sqlite3_stmt *tag = db_query(db, "SELECT key, value FROM tags WHERE run = ?", "i", run);
    while (db_next(db, tag))
        json_add_text(tags, db_text(tag, 0), db_text(tag, 1));
}

static void write_run(struct db *db, int64_t run, cJSON *object) {
    sqlite3_stmt *row = db_query(
        db,
        "SELECT id, kind, model, version, name, status, exit_code, exit_signal, started_ms,"
        " ended_ms, steps, processes, ranks, framework, framework_version, host, command, sampled,"
        " complete, amp_dtype, amp_level, git_commit, git_branch, git_dirty FROM runs WHERE key = "
        "?",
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
    json_add_text(object, "framework", db_text(row, column++));
    json_add_text(object, "framework_version", db_text(row, column++));
    json_add_text(object, "host", db_text(row, column++));
    json_add_text(object, "command", db_text(row, column++));
    json_add_flag(object, "sampled", db_integer(row, column++));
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

void run_summary_write(const struct api_call *call, int64_t run, cJSON *parent) {
    write_run(call->db, run, cJSON_AddObjectToObject(parent, "run"));
    struct coverage coverage = {0};
    sqlite3_stmt *row =
        db_query(call->db, "SELECT class, dtype, calls, flops, bytes FROM run_totals WHERE run = ?",
                 "i", run);
    while (db_next(call->db, row))
        coverage_add(&coverage, db_text(row, 0), db_text(row, 1), db_real(row, 2), db_real(row, 3),
                     db_real(row, 4));
    coverage_write(&coverage, call->by, parent);
}
