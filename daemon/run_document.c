#include "daemon/run_document.h"

#include "common/document/run_document.h"
#include "daemon/findings/diagnosis.h"
#include "daemon/rank_coverage.h"
#include "daemon/run_ranks.h"

/* All queries of ops give these columns, with the heaviest op first. A view moves no bytes. */
#define OP_COLUMNS "op, class, dtype, phase, device, sum(calls), " KNOWN_FLOPS ", " KNOWN_BYTES
#define OP_GROUPS                                                                                  \
    " GROUP BY op, dtype, phase, device, class"                                                    \
    " ORDER BY 7 DESC, class = 'view', 8 DESC, 6 DESC, 1, 3, 4, 5, 2"
#define RUN_ROWS " FROM run_counts CROSS JOIN series ON series.key = series WHERE run = ?"

static void write_ops(struct db *db, sqlite3_stmt *row, cJSON *parent) {
    cJSON *ops = cJSON_AddArrayToObject(parent, "ops");
    while (db_next(db, row)) {
        cJSON *op = json_append_object(ops);
        json_add_text(op, "op", db_text(row, 0));
        json_add_text(op, "class", db_text(row, 1));
        json_add_text(op, "dtype", db_text(row, 2));
        json_add_text(op, "phase", db_text(row, 3));
        json_add_text(op, "device", db_text(row, 4));
        json_add_count(op, "calls", db_integer(row, 5));
        json_add_amount(op, "flops", db_real(row, 6));
        json_add_amount(op, "bytes", db_real(row, 7));
    }
}

void run_write_op(struct db *db, int64_t run, const char *op, struct work_filter only,
                  cJSON *parent) {
    write_ops(db,
              db_query(db,
                       "SELECT " OP_COLUMNS
                       " FROM series CROSS JOIN run_counts ON run = ?1 AND series = series.key"
                       " WHERE op = ?2 AND kind = 'op' AND (?3 IS NULL OR phase = ?3)"
                       " AND (?4 IS NULL OR device = ?4)" OP_GROUPS,
                       "ittt", run, op, only.phase, only.device),
              parent);
}

/* The sources of rank ?2 of run ?1, whose lowest rank is ?3. */
#define RANK_SOURCES                                                                               \
    "SELECT key" RANKED_SOURCES " AND rank = ?2 UNION ALL SELECT key" RANKED_SOURCES               \
    " AND rank IS NULL AND ?2 = ?3"

/* As text at once, because as objects the rows of a thousand ranks take ten times the memory. */
static void write_rank_rows(struct db *db, sqlite3_stmt *rows, struct measure_by by, cJSON *rank) {
    struct coverage coverage = {0};
    write_ops(db, rows, rank);
    coverage_add_rows(&coverage, rank);
    coverage_write(&coverage, by, rank);
    char *text = cJSON_PrintUnformatted(cJSON_GetObjectItemCaseSensitive(rank, "ops"));
    json_set_item(rank, "ops", cJSON_CreateRaw(text ? text : "[]"));
    cJSON_free(text);
}

static void write_ranks(const struct api_call *call, int64_t run, bool with_rows, cJSON *ranks) {
    struct db *db = call->db;
    struct series_memo memo = {0};
    /* With max(), SQLite takes the host from the newest process, which a restart may have moved. */
    int64_t lowest = run_lowest_rank(db, run);
    sqlite3_stmt *rank = db_query(db,
                                  "SELECT coalesce(rank, ?2), host, max(started_ms)" RANKED_SOURCES
                                  " GROUP BY 1 ORDER BY 1",
                                  "ii", run, lowest);
    while (db_next(db, rank)) {
        int64_t number = db_integer(rank, 0);
        cJSON *object = json_append_object(ranks);
        json_add_count(object, "rank", number);
        json_add_text(object, "host", db_text(rank, 1));
        if (with_rows) {
            sqlite3_stmt *rows =
                db_query(db,
                         "SELECT " OP_COLUMNS " FROM (" RANK_SOURCES ") AS own"
                         " CROSS JOIN source_counts ON source = own.key"
                         " CROSS JOIN series ON series.key = series WHERE kind = 'op'" OP_GROUPS,
                         "iii", run, number, lowest);
            write_rank_rows(db, rows, call->by, object);
        } else {
            struct coverage coverage = {0};
            rank_coverage_add(db, db_query(db, RANK_SOURCES, "iii", run, number, lowest), &memo,
                              &coverage);
            coverage_write(&coverage, call->by, object);
        }
    }
}

static void write_casts(struct db *db, int64_t run, cJSON *document) {
    cJSON *casts = cJSON_AddArrayToObject(document, "casts");
    sqlite3_stmt *row = db_query(db,
                                 "SELECT dtype, to_dtype, sum(calls), " KNOWN_BYTES RUN_ROWS
                                 " AND kind = 'cast' GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2",
                                 "i", run);
    while (db_next(db, row)) {
        cJSON *cast = json_append_object(casts);
        json_add_text(cast, "from", db_text(row, 0));
        json_add_text(cast, "to", db_text(row, 1));
        json_add_count(cast, "calls", db_integer(row, 2));
        json_add_amount(cast, "bytes", db_real(row, 3));
    }
}

static void write_native_ops(struct db *db, int64_t run, cJSON *document) {
    cJSON *ops = cJSON_AddArrayToObject(document, "native_ops");
    sqlite3_stmt *row = db_query(db,
                                 "SELECT op, dtype, sum(calls)" RUN_ROWS
                                 " AND kind = 'native' GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
                                 "i", run);
    while (db_next(db, row)) {
        cJSON *op = json_append_object(ops);
        json_add_text(op, "op", db_text(row, 0));
        json_add_text(op, "dtype", db_text(row, 1));
        json_add_count(op, "calls", db_integer(row, 2));
    }
}

struct kernel_sums {
    int64_t kernels, time_ns, attributed; /* negative once beyond 64 bits */
};

/* Ten thousand GPUs pass 2^63 ns in eleven days, and SQLite's sum() would fail the whole query. */
static void add_to_sum(int64_t *sum, int64_t part) {
    *sum = *sum < 0 || part > INT64_MAX - *sum ? -1 : *sum + part;
}

static struct kernel_sums write_kernels(struct db *db, int64_t run, cJSON *rows) {
    static const char *const texts[] = {"op",     "class",  "dtype",        "phase",
                                        "kernel", "family", "kernel_dtype", "tensor_core"};
    struct kernel_sums sums = {0};
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT nullif(op, ''), class, dtype, nullif(phase, ''), kernel, family, to_dtype,"
                 " tensor_core, sum(calls), sum(gpu_ns)" RUN_ROWS " AND kind = 'kernel'"
                 " GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 ORDER BY 10 DESC, 5, 1, 2, 3, 4, 6, 7, 8",
                 "i", run);
    while (db_next(db, row)) {
        cJSON *kernel = json_append_object(rows);
        int column = 0;
        for (; column < (int)COUNT_OF(texts); column++)
            json_add_text(kernel, texts[column], db_text(row, column));
        int64_t kernels = db_integer(row, column), time_ns = db_integer(row, column + 1);
        json_add_count(kernel, "kernels", kernels);
        json_add_count(kernel, "time_ns", time_ns);
        add_to_sum(&sums.kernels, kernels);
        add_to_sum(&sums.time_ns, time_ns);
        add_to_sum(&sums.attributed, db_text(row, 0) ? kernels : 0);
    }
    return sums;
}

static void write_gpu(struct db *db, int64_t run, cJSON *document) {
    cJSON *gpu = run_write_gpu_shares(db, run, document);
    if (!gpu)
        return;
    cJSON *rows = cJSON_CreateArray();
    const struct kernel_sums sums = write_kernels(db, run, rows);
    json_add_count(gpu, "kernels", sums.kernels);
    json_add_count(gpu, "time_ns", sums.time_ns);
    json_add_count(gpu, "attributed", sums.attributed);
    json_add_count(gpu, "dropped",
                   db_run(db, "SELECT gpu_dropped FROM runs WHERE key = ?", "i", run));
    json_add_count(gpu, "untimed",
                   db_run(db, "SELECT gpu_untimed FROM runs WHERE key = ?", "i", run));
    json_add_item(gpu, "rows", rows);
}

/* An imported run has no sites, so what it brought takes the place of what they would give. */
static void restore_imported_members(struct db *db, int64_t run, cJSON *document) {
    sqlite3_stmt *row =
        db_query(db, "SELECT name, json FROM imported_members WHERE run = ?", "i", run);
    while (db_next(db, row))
        json_set_item(document, db_text(row, 0), json_parse_exact(db_text(row, 1)));
}

static void write_blind_spots(struct db *db, int64_t run, cJSON *document) {
    cJSON *spots = cJSON_AddArrayToObject(document, "blind_spots");
    sqlite3_stmt *row =
        db_query(db, "SELECT kind, detail FROM blind_spots WHERE run = ? ORDER BY 1, 2", "i", run);
    while (db_next(db, row)) {
        cJSON *spot = json_append_object(spots);
        json_add_text(spot, "kind", db_text(row, 0));
        json_add_text(spot, "detail", db_text(row, 1));
    }
}

void run_document_write(const struct api_call *call, int64_t run, enum run_detail detail,
                        cJSON *document) {
    struct db *db = call->db;
    json_add_text(document, "format", RUN_FORMAT);
    run_write_facts(db, run, document);
    cJSON_AddNullToObject(document, "coverage");
    write_ops(db,
              db_query(db, "SELECT " OP_COLUMNS RUN_ROWS " AND kind = 'op'" OP_GROUPS, "i", run),
              document);
    cJSON *ranks = detail >= RUN_RANKS ? cJSON_AddArrayToObject(document, "by_rank") : NULL;
    write_casts(db, run, document);
    write_native_ops(db, run, document);
    write_gpu(db, run, document);
    if (detail >= RUN_FINDINGS) {
        run_write_odd_ranks(db, run, document);
        diagnosis_write(db, run, document);
        restore_imported_members(db, run, document);
    }
    write_blind_spots(db, run, document);
    /* From the rows as they are written, so that an export rounds the same way wherever it is read.
     */
    coverage_refresh(document, call->by);
    if (detail >= RUN_RANKS)
        write_ranks(call, run, detail == RUN_WHOLE, ranks);
}
