#include "daemon/query/stored_run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/json/json_tree.h"
#include "common/json/read.h"
#include "common/model/notes.h"
#include "common/run/reason_rules.h"
#include "common/run/run_fields.h"
#include "common/run/verdict.h"
#include "daemon/db/db_fields.h"
#include "daemon/findings/diagnosis.h"
#include "daemon/query/run_ranks.h"
#include "daemon/query/run_timeline.h"

/* All queries of ops give these columns, with the heaviest op first. A view moves no bytes. */
#define OP_COLUMNS                                                                                 \
    "op, class, dtype, phase, device, sum(calls) AS calls, " KNOWN_FLOPS " AS flops, " KNOWN_BYTES \
    " AS bytes, " KNOWN_TIME " AS time_ns"
#define OP_GROUPS                                                                                  \
    " GROUP BY op, dtype, phase, device, class, " IS_UNWEIGHED                                     \
    " ORDER BY 7 DESC, class = 'view', 8 DESC, 6 DESC, 1, 3, 4, 5, 2"
#define RUN_ROWS " FROM run_counts CROSS JOIN series ON series.key = series WHERE run = ?"

/* The sources of rank ?2 of run ?1, whose lowest rank is ?3. */
#define RANK_SOURCES                                                                               \
    "SELECT key" RANKED_SOURCES " AND rank = ?2 UNION ALL SELECT key" RANKED_SOURCES               \
    " AND rank IS NULL AND ?2 = ?3"

static void load_facts(struct db *db, int64_t key, struct run *run) {
    sqlite3_stmt *row = db_query(db, "SELECT has_gpu, * FROM runs WHERE key = ?", "i", key);
    /* After an error, these must still be words. */
    run->facts.kind = RUN_LIVE;
    run->facts.status = RUN_LOST;
    if (!db_next(db, row))
        return;
    db_read_fields(db, row, &facts_type, &run->facts, run);
    db_read_fields(db, row, &health_type, &run->health, run);
    run->facts.git.is_known = run->facts.git.commit;
    if ((run->gpu.is_known = db_integer(row, 0) > 0))
        db_read_fields(db, row, &gpu_type, &run->gpu, run);
    sqlite3_stmt *tag = db_query(db, "SELECT key, value FROM tags WHERE run = ?", "i", key);
    while (db_next(db, tag))
        RUN_APPEND(
            run, run->facts.tags,
            ((struct run_tag){run_keep(run, db_text(tag, 0)), run_keep(run, db_text(tag, 1))}));
}

void stored_run_load_op(struct db *db, int64_t key, const char *op, struct work_filter only,
                        struct run *run) {
    sqlite3_stmt *rows =
        db_query(db,
                 "SELECT " OP_COLUMNS
                 " FROM series CROSS JOIN run_counts ON run = ?1 AND series = series.key"
                 " WHERE op = ?4 AND kind = 'op'" AND_WORK_FILTER OP_GROUPS,
                 "ittt", key, only.phase, only.device, op);
    db_read_list(db, rows, &ops_type, &run->ops, run);
}

/* Ten thousand GPUs pass 2^63 ns in eleven days, and SQLite's sum() would fail the whole query. */
static void add_to_sum(int64_t *sum, int64_t part) {
    *sum = *sum < 0 || part > INT64_MAX - *sum ? -1 : *sum + part;
}

static void load_kernels(struct db *db, int64_t key, struct run *run) {
    struct run_gpu *gpu = &run->gpu;
    sqlite3_stmt *rows =
        db_query(db,
                 "SELECT nullif(op, '') AS op, class, dtype, phase, kernel, family,"
                 " to_dtype AS kernel_dtype, tensor_core, sum(calls) AS kernels,"
                 " sum(time_ns) AS time_ns" RUN_ROWS " AND kind = 'kernel'"
                 " GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 ORDER BY 10 DESC, 5, 1, 2, 3, 4, 6, 7, 8",
                 "i", key);
    db_read_list(db, rows, &gpu_rows_type, &gpu->rows, run);
    gpu->kernels = gpu->time_ns = gpu->attributed = 0;
    FOR_EACH(row, gpu->rows) {
        add_to_sum(&gpu->kernels, row->kernels);
        add_to_sum(&gpu->time_ns, row->time_ns);
        add_to_sum(&gpu->attributed, row->op ? row->kernels : 0);
    }
}

static void load_rows(struct db *db, int64_t key, struct run *run) {
    sqlite3_stmt *rows =
        db_query(db, "SELECT " OP_COLUMNS RUN_ROWS " AND kind = 'op'" OP_GROUPS, "i", key);
    db_read_list(db, rows, &ops_type, &run->ops, run);
    rows =
        db_query(db,
                 "SELECT dtype AS \"from\", to_dtype AS \"to\", sum(calls) AS calls, " KNOWN_BYTES
                 " AS bytes" RUN_ROWS " AND kind = 'cast' GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2",
                 "i", key);
    db_read_list(db, rows, &casts_type, &run->casts, run);
    rows = db_query(db,
                    "SELECT op, dtype, sum(calls) AS calls" RUN_ROWS
                    " AND kind = 'native' GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
                    "i", key);
    db_read_list(db, rows, &native_ops_type, &run->native_ops, run);
    rows = db_query(db,
                    "SELECT op AS graph, phase, sum(calls) AS calls, sum(flops) AS flops" RUN_ROWS
                    " AND kind = 'graph' GROUP BY 1, 2 ORDER BY CAST(op AS INTEGER), 1, 2 DESC",
                    "i", key);
    db_read_list(db, rows, &compiled_type, &run->compiled, run);
    rows = db_query(db,
                    "SELECT kind, detail FROM blind_spots WHERE run = ?"
                    " ORDER BY kind = '" BLIND_LIGHT_KERNELS "', 1, 2",
                    "i", key);
    db_read_list(db, rows, &blind_spots_type, &run->blind_spots, run);
    if (run->gpu.is_known)
        load_kernels(db, key, run);
}

static void load_ranks(struct db *db, int64_t key, struct run *run) {
    int64_t lowest = run_lowest_rank(db, key);
    /* With max(), SQLite takes the host from the newest process, which a restart may have moved. */
    sqlite3_stmt *rows =
        db_query(db,
                 "SELECT coalesce(rank, ?2) AS rank, host, max(started_ms)" RANKED_SOURCES
                 " GROUP BY 1 ORDER BY 1",
                 "ii", key, lowest);
    db_read_list(db, rows, &ranks_type, &run->ranks, run);
    if (!(run->members & WITH_RANK_ROWS))
        return;
    FOR_EACH(rank, run->ranks) {
        rows = db_query(db,
                        "SELECT " OP_COLUMNS " FROM (" RANK_SOURCES ") AS own"
                        " CROSS JOIN source_counts ON source = own.key"
                        " CROSS JOIN series ON series.key = series WHERE kind = 'op'" OP_GROUPS,
                        "iii", key, rank->number, lowest);
        db_read_list(db, rows, &ops_type, &rank->ops, run);
    }
}

/* Reads the lines of a NOTE_MEMORY, and returns their sum. `run` may be NULL. */
static double read_memory(const char *line, struct run *run) {
    double sum = 0;
    char holder[16], dtype[16], bytes[24];
    for (int length = 0; sscanf(line, "%15s %15s %23s%n", holder, dtype, bytes, &length) == 3;
         line += length) {
        int64_t amount = 0;
        struct memory_row row = {
            (word_index)vocabulary_find(memory_holder_names, MEMORY_HOLDER_COUNT, holder),
            .dtype = (word_index)vocabulary_find(dtype_names, DTYPE_COUNT, dtype)};
        if (row.holder < 0 || row.dtype < 0 || text_to_number(bytes, INT64_MAX, &amount))
            continue;
        sum += row.bytes = (double)amount;
        if (run)
            RUN_APPEND(run, run->memory, row);
    }
    return sum;
}

/* A run's memory is that of the process which holds the most, since that is what must fit. */
static void load_memory(struct db *db, int64_t key, struct run *run) {
    const char *largest = "";
    double most = 0;
    sqlite3_stmt *row = db_query(
        db, "SELECT DISTINCT memory FROM sources WHERE run = ? AND memory NOT NULL", "i", key);
    while (db_next(db, row)) {
        const double sum = read_memory(db_text(row, 0), NULL);
        largest = sum > most ? run_keep(run, db_text(row, 0)) : largest;
        most = fmax(sum, most);
    }
    read_memory(largest, run);
}

/* Whether the imported findings replace those that were worked out from the GPU rows. An export's
 * findings are complete, but a trace brings only those of its ops. */
static bool replace_gpu_findings(const struct run *run, const cJSON *findings) {
    JSON_EACH(finding, findings)
        if (run->facts.kind != RUN_TRACE ||
            strcmp(text_or(finding, "reason", ""), reason_names[REASON_TF32_OFF]) == 0)
            return true;
    return false;
}

/* An imported run has no sites, so what it brought takes the place of what they would give. */
static void load_imported_members(struct db *db, int64_t key, struct run *run) {
    SCOPED_JSON members = cJSON_CreateObject();
    sqlite3_stmt *row = db_query(
        db, "SELECT name, json FROM imported_members WHERE run = ? AND (? OR name != 'timeline')",
        "ii", key, (int64_t)(run->members & WITH_TIMELINE));
    while (db_next(db, row))
        json_add_item(members, db_text(row, 0), json_parse_exact(db_text(row, 1)));
    if (replace_gpu_findings(run, member(members, "findings"))) {
        FOR_EACH(finding, run->findings)
            fields_free(&findings_type, finding);
        free(run->findings.items);
        run->findings.items = NULL;
        run->findings.count = 0;
    }
    size_t own = run->findings.count;
    unsigned wanted = run->members;
    struct error why;
    if (run_json_read(run, members, FROM_DAEMON, &why))
        db_fail(db, EIO, "cannot read what was imported: %s", why.text);
    run->members = wanted;
    if (own && run->findings.count > own)
        qsort(run->findings.items, run->findings.count, sizeof *run->findings.items,
              finding_larger_first);
}

bool stored_run_may_be_unhealthy(struct db *db, int64_t key) {
    const char *kind = finding_kind_names[FINDING_NUMERICS];
    if (db_run(db, "SELECT 1 FROM pending_runs WHERE run = ?", "i", key) <= 0)
        return db_run(db, "SELECT 1 FROM run_findings WHERE run = ? AND kind = ?", "it", key,
                      kind) > 0;
    if (diagnosis_has_symptoms(db, key))
        return true;
    for (int reason = 0; reason < REASON_COUNT; reason++)
        if (reason_rules[reason].kind == FINDING_NUMERICS && !reason_rules[reason].is_symptom &&
            db_run(db,
                   "SELECT 1 FROM run_samples CROSS JOIN sites ON sites.key = site"
                   " WHERE run = ? AND reason = ? LIMIT 1",
                   "it", key, reason_names[reason]) > 0)
            return true;
    return db_run(db,
                  "SELECT 1 FROM imported_members WHERE run = ? AND name = 'findings'"
                  " AND instr(json, ?)",
                  "it", key, kind) > 0;
}

void stored_run_load(struct db *db, int64_t key, unsigned members, struct measure_by by,
                     struct run *run) {
    struct coverage sums = {0};
    run_init(run, members);
    load_facts(db, key, run);
    if (members & WITH_VERDICT && !(members & WITH_FINDINGS) &&
        stored_run_may_be_unhealthy(db, key))
        members |= WITH_ROWS | WITH_FINDINGS;
    if (members & WITH_ROWS)
        load_rows(db, key, run);
    if (members & WITH_TIMELINE) {
        timeline_load(db, key, run);
        load_memory(db, key, run);
    }
    if (members & WITH_RANKS)
        load_ranks(db, key, run);
    if (members & WITH_FINDINGS) {
        run_survey_ranks(db, key, by, run);
        diagnosis_load(db, key, run);
        load_imported_members(db, key, run);
    }
    if (members & (WITH_VERDICT | WITH_PREVIOUS))
        run_add_totals(db, key, ALL_WORK, &sums);
    if (members & WITH_VERDICT && !(members & WITH_ROWS) &&
        (verdict_needs_rows(&sums, by.basis) || run_is_blind_to(db, key, BLIND_CUSTOM_OP)))
        load_rows(db, key, run);
    /* From the rows if there are any, so that an export rounds the same way wherever it is read. */
    if (members & WITH_ROWS)
        run_measure(run, by);
    else
        run_measure_sums(run, &sums, by);
    if (members & WITH_PREVIOUS)
        run_load_previous(db, key, &sums, by, run);
    if (run->failed)
        db_fail(db, EIO, "out of memory");
}

void stored_run_write(struct db *db, int64_t key, unsigned members, struct measure_by by,
                      cJSON *object) {
    SCOPED(run) run = {0};
    stored_run_load(db, key, members, by, &run);
    run_json_write_whole(&run, object);
}
