#include "daemon/store/merge_database.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/json/json.h"
#include "daemon/db/backup.h"
#include "daemon/db/series.h"
#include "daemon/db/stored_counts.h"
#include "daemon/store/fold_sources.h"
#include "daemon/store/join_runs.h"
#include "daemon/store/rollup.h"

/* A run's keys here and in the other database. */
struct pair {
    struct db *db;
    int64_t ours, theirs;
    enum merge_scope scope;
};

#define MAP_KEYS(table, columns)                                                                   \
    "INSERT OR IGNORE INTO main." table " (" columns ") SELECT " columns " FROM other." table ";"  \
    "CREATE TEMP TABLE " table "_keys (theirs INTEGER PRIMARY KEY, ours INTEGER);"                 \
    "INSERT INTO " table "_keys SELECT far.key, own.key FROM other." table " AS far"               \
    " CROSS JOIN main." table " AS own USING (" columns ");"

/* Rows pass through the last two tables, where their keys are changed. */
/* clang-format off */
static const char make_helpers[] =
    MAP_KEYS("series", SERIES_COLUMNS) MAP_KEYS("sites", SITE_COLUMNS)
    "CREATE TEMP TABLE run_row AS SELECT * FROM other.runs WHERE 0;"
    "CREATE TEMP TABLE source_row AS SELECT * FROM other.sources WHERE 0";
/* clang-format on */
static const char drop_helpers[] =
    "DROP TABLE IF EXISTS temp.series_keys; DROP TABLE IF EXISTS temp.sites_keys;"
    "DROP TABLE IF EXISTS temp.run_row; DROP TABLE IF EXISTS temp.source_row";

#define COPY(table, columns)                                                                       \
    "INSERT OR IGNORE INTO main." table " (run, " columns ") SELECT ?1, " columns                  \
    " FROM other." table " WHERE run = ?2"

static int64_t step(struct pair run, const char *sql) {
    return db_run(run.db, sql, "ii", run.ours, run.theirs);
}

static int64_t add_run(struct pair run) {
    db_run(run.db, "DELETE FROM run_row", "");
    db_run(run.db, "INSERT INTO run_row SELECT * FROM other.runs WHERE key = ?", "i", run.theirs);
    db_run(run.db, "UPDATE run_row SET key = NULL, received_ms = ?", "i", wall_ms());
    run.ours = db_run(run.db, "INSERT INTO main.runs SELECT * FROM run_row RETURNING key", "");
    step(run, COPY("tags", "key, value"));
    return run.ours;
}

static void copy_counts(struct db *db, int64_t ours, int64_t theirs) {
    SCOPED(count_set) far = {0}, own = {0};
    db_run(
        db,
        "INSERT INTO main.packed_counts SELECT ?, counts FROM other.packed_counts WHERE source = ?",
        "ii", ours, theirs);
    source_counts_load(db, ours, &far);
    BUFFER_EACH(struct count_entry, entry, far.entries) {
        entry->series =
            db_run(db, "SELECT ours FROM series_keys WHERE theirs = ?", "i", entry->series);
        source_counts_add(db, &own, *entry);
    }
    source_counts_save(db, ours, &own);
}

/* It replaces our copy of that source, if there is one. */
static void copy_source(struct pair run, int64_t source) {
    struct db *db = run.db;
    db_run(db, "DELETE FROM source_row", "");
    db_run(db, "INSERT INTO source_row SELECT * FROM other.sources WHERE key = ?", "i", source);
    db_run(db,
           "UPDATE source_row SET key = NULL, run = ?1,"
           " id = iif(role = 'imported', ?1 || '/' || rank, id)",
           "i", run.ours);
    db_run(db, "DELETE FROM main.sources WHERE id = (SELECT id FROM source_row)", "");
    const int64_t ours =
        db_run(db, "INSERT INTO main.sources SELECT * FROM source_row RETURNING key", "");
    copy_counts(db, ours, source);
    db_run(db,
           "INSERT INTO main.packed_marks SELECT ?, marks FROM other.packed_marks WHERE source = ?",
           "ii", ours, source);
}

#define PROGRESS(source)                                                                           \
    "(" source ".processes, " source ".updated_ms, " source ".sequence, " source                   \
    ".state IN ('exited', 'vanished'))"
#define OURS_IS_AS_FAR PROGRESS("own") " >= " PROGRESS("far")

/* Those that are new here, or have come further there. Returns whether there was any. */
static bool copy_sources(struct pair run) {
    sqlite3_stmt *source = db_query(
        run.db,
        "SELECT key, id FROM other.sources AS far WHERE run = ?1 AND (role = 'imported' OR"
        " NOT EXISTS (SELECT 1 FROM main.sources AS own WHERE own.id = far.id"
        "  AND (own.run != ?2 OR " OURS_IS_AS_FAR "))"
        " AND NOT (?3 AND EXISTS (SELECT 1 FROM main.removed_runs JOIN other.runs USING (id)"
        "  WHERE key = ?1 AND far.started_ms <= ignored_until_ms))) ORDER BY key",
        "iii", run.theirs, run.ours, (int64_t)(run.scope == MERGE_NEWS));
    bool is_any = false;
    while (db_next(run.db, source)) {
        if (fold_sources_has_taken(run.db, run.ours, db_text(source, 1)))
            continue;
        copy_source(run, db_integer(source, 0));
        is_any = true;
    }
    return is_any;
}

/* What the other database has folded into one source must not stand beside that here. */
static void take_over_folding(struct pair run) {
    step(run, COPY("folded_sources", "hash"));
    sqlite3_stmt *source = db_query(
        run.db, "SELECT key, id FROM main.sources WHERE run = ? AND processes = 1", "i", run.ours);
    while (db_next(run.db, source))
        if (fold_sources_has_taken(run.db, run.ours, db_text(source, 1)))
            db_run(run.db, "DELETE FROM main.sources WHERE key = ?", "i", db_integer(source, 0));
}

/* Samples are kept for the run as a whole, so they add up only if no process is in both. */
static void copy_samples(struct pair run, bool do_overlap) {
    db_run(
        run.db,
        "INSERT INTO main.run_samples SELECT ?1, series_keys.ours, sites_keys.ours, kind, calls,"
        " flops, bytes, " SITE_FACT_COLUMNS
        " FROM other.run_samples CROSS JOIN series_keys ON series_keys.theirs = series"
        " CROSS JOIN sites_keys ON sites_keys.theirs = site WHERE run = ?2"
        " ON CONFLICT DO UPDATE SET"
        " calls = iif(?3, max(calls, excluded.calls), calls + excluded.calls),"
        " flops = iif(?3, max(flops, excluded.flops), flops + excluded.flops),"
        " bytes = iif(?3, max(bytes, excluded.bytes), bytes + excluded.bytes)," SITE_FACTS_MERGED,
        "iii", run.ours, run.theirs, (int64_t)do_overlap);
}

static void sum_counts(struct pair run) {
    db_run(run.db, "DELETE FROM main.run_counts WHERE run = ?", "i", run.ours);
    db_run(run.db,
           "INSERT INTO main.run_counts SELECT ?1, series, sum(calls), " KNOWN_FLOPS
           ", " KNOWN_BYTES
           ", sum(time_ns) FROM main.sources CROSS JOIN source_counts ON source = key"
           " WHERE run = ?1 GROUP BY series",
           "i", run.ours);
}

static bool merge_live_run(struct pair run) {
    static const char *const steps[] = {
        COPY("tags", "key, value") " AND (SELECT model IS NULL FROM main.runs WHERE key = ?1)",
        "UPDATE main.runs SET (" RUN_LABELS ") = (SELECT " RUN_LABELS
        " FROM other.runs WHERE key = ?2)"
        " WHERE key = ?1 AND model IS NULL",
        "UPDATE main.runs SET overflowed = 1 WHERE key = ?1"
        " AND (SELECT overflowed FROM other.runs WHERE key = ?2)",
        COPY("notes", "key, value"),
        COPY("run_members", "job, rank"),
        "INSERT INTO main.run_aliases SELECT id, ?1 FROM other.run_ids AS far WHERE run = ?2"
        " AND NOT EXISTS (SELECT 1 FROM main.run_ids WHERE id = far.id)",
    };
    bool do_overlap =
        step(run, "SELECT 1 FROM main.sources AS own JOIN other.sources AS far USING (id)"
                  " WHERE own.run = ?1 AND far.run = ?2") > 0;
    if (!copy_sources(run))
        return false;
    take_over_folding(run);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        step(run, steps[i]);
    copy_samples(run, do_overlap);
    sum_counts(run);
    rollup_totals(run.db, run.ours);
    rollup_run(run.db, run.ours);
    return true;
}

static void copy_imported_run(struct pair run) {
    copy_sources(run);
    step(run, COPY("blind_spots", "kind, detail"));
    step(run, COPY("imported_members", "name, json"));
    step(run, "INSERT INTO main.run_counts SELECT ?1, ours, calls, flops, bytes, time_ns"
              " FROM other.run_counts CROSS JOIN series_keys ON theirs = series WHERE run = ?2");
    rollup_totals(run.db, run.ours);
}

/* Nodes that the other database has joined into one run may be several here. */
static int64_t find_own_run(struct pair run) {
    for (int64_t found;
         (found = step(run, "SELECT key FROM other.run_ids AS far CROSS JOIN main.runs"
                            " ON key = (SELECT run FROM main.run_ids WHERE id = far.id)"
                            " WHERE far.run = ?2 AND key != ?1 AND NOT imported")) >= 0;)
        run.ours = run.ours < 0 ? found : join_merge(run.db, run.ours, found);
    return run.ours;
}

/* Returns whether it added anything. An imported run is whole: it neither takes parts nor is one.
 */
static bool merge_run(struct pair run, const char *id, bool is_imported) {
    if (db_run(run.db,
               "SELECT 1 FROM main.runs WHERE key = (SELECT run FROM main.run_ids WHERE id = ?)"
               " AND (imported OR ?)",
               "ti", id, (int64_t)is_imported) > 0)
        return false;
    run.ours = find_own_run(run);
    if (run.ours < 0)
        run.ours = add_run(run);
    if (is_imported)
        copy_imported_run(run);
    return is_imported || merge_live_run(run);
}

static void merge_runs(struct db *db, enum merge_scope scope, cJSON *outcomes) {
    sqlite3_stmt *run = db_query(
        db,
        "SELECT key, id, imported, received_ms FROM other.runs AS far WHERE NOT ?1"
        " OR NOT EXISTS (SELECT 1 FROM main.merged_runs WHERE id = far.id"
        "  AND received_ms IS far.received_ms)"
        " AND NOT EXISTS (SELECT 1 FROM main.removed_runs WHERE id = far.id AND ignored_until_ms >="
        "  (SELECT max(started_ms) FROM other.sources WHERE run = far.key)) ORDER BY key",
        "i", (int64_t)(scope == MERGE_NEWS));
    while (db_next(db, run)) {
        const char *id = db_text(run, 1);
        bool is_added =
            merge_run((struct pair){db, -1, db_integer(run, 0), scope}, id, db_integer(run, 2) > 0);
        if (scope == MERGE_NEWS)
            db_run(db, "INSERT OR REPLACE INTO main.merged_runs VALUES (?, ?)", "tn", id,
                   db_integer(run, 3));
        if (!outcomes)
            continue;
        cJSON *outcome = json_append_object(outcomes);
        json_add_text(outcome, "id", id);
        json_add_flag(outcome, "added", is_added);
        json_add_text(outcome, "differs", NULL);
    }
}

/* A copy holds still, and can be brought up to this version. */
static int make_copy(const char *path, const char *copy, struct error *error) {
    struct db db;
    int64_t result = db_open(&db, path, DB_CHECK, error);
    if (!result)
        result = backup_copy(&db, copy, false, error);
    db_close(&db);
    if (result >= 0)
        result = db_open(&db, copy, DB_WRITE, error);
    db_close(&db);
    return (int)result;
}

static void remove_copy(const char *copy) {
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%s%s", copy, suffixes[i]);
        unlink(path);
    }
}

int merge_database(struct store *store, const char *path, enum merge_scope scope, cJSON *outcomes,
                   struct error *error) {
    struct db *db = &store->db;
    char copy[PATH_MAX + 16];
    snprintf(copy, sizeof copy, "%s/merging.db", store->status->paths->data);
    remove_copy(copy);
    int result = make_copy(path, copy, error);
    if (!result) {
        db_run(db, "ATTACH ? AS other", "t", copy);
        db_script(db, drop_helpers);
        db_begin(db);
        db_script(db, make_helpers);
        merge_runs(db, scope, outcomes);
        result = db_end(db, error);
        store_forget(store);
        db_script(db, "DETACH other");
        db_end(db, NULL);
    }
    remove_copy(copy);
    return result;
}
