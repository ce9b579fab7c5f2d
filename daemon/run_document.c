#include "daemon/run_document.h"

#include "common/document/coverage.h"
#include "daemon/run_summary.h"

/* Both queries of ops give these columns, with the heaviest op first. A view moves no bytes. */
#define OP_COLUMNS                                                                                 \
    "op, class, dtype, phase, device, sum(calls), " KNOWN_TOTAL("flops") ", " KNOWN_TOTAL("bytes")
#define OP_GROUPS                                                                                  \
    " GROUP BY op, dtype, phase, device, class"                                                    \
    " ORDER BY 7 DESC, class = 'view', 8 DESC, 6 DESC, 1, 3, 4"

static void write_ops(struct db *db, sqlite3_stmt *row, cJSON *parent, struct coverage *coverage) {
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
        if (coverage)
            coverage_add(coverage, db_text(row, 1), db_text(row, 2), db_real(row, 5),
                         db_real(row, 6), db_real(row, 7));
    }
}

static void write_ranks(const struct api_call *call, int64_t run, cJSON *document) {
    struct db *db = call->db;
    cJSON *ranks = cJSON_AddArrayToObject(document, "by_rank");
    /* Processes with no rank, such as a launcher, go under the lowest one. With max(), SQLite takes
     * the host from the newest process, which a restart may have moved. */
    int64_t lowest =
        db_run(db, "SELECT coalesce(min(rank), 0) FROM sources WHERE run = ? AND role = 'process'",
               "i", run);
    sqlite3_stmt *rank = db_query(db,
                                  "SELECT coalesce(rank, ?2), host, max(started_ms) FROM sources"
                                  " WHERE run = ?1 AND role = 'process' GROUP BY 1 ORDER BY 1",
                                  "ii", run, lowest);
    while (db_next(db, rank)) {
        int64_t number = db_integer(rank, 0);
        cJSON *object = json_append_object(ranks);
        json_add_count(object, "rank", number);
        json_add_text(object, "host", db_text(rank, 1));
        struct coverage coverage = {0};
        write_ops(db,
                  db_query(db,
                           "SELECT " OP_COLUMNS " FROM (SELECT key FROM sources"
                           "  WHERE run = ?1 AND role = 'process' AND rank = ?2 UNION ALL"
                           "  SELECT key FROM sources WHERE run = ?1 AND role = 'process'"
                           "  AND rank IS NULL AND ?2 = ?3) AS own"
                           " CROSS JOIN source_counts ON source = own.key"
                           " CROSS JOIN series ON series.key = series WHERE kind = 'op'" OP_GROUPS,
                           "iii", run, number, lowest),
                  object, &coverage);
        coverage_write(&coverage, call->by, object);
    }
}

static void write_casts(struct db *db, int64_t run, cJSON *document) {
    cJSON *casts = cJSON_AddArrayToObject(document, "casts");
    sqlite3_stmt *row = db_query(
        db,
        "SELECT dtype, to_dtype, sum(calls), " KNOWN_TOTAL(
            "bytes") " FROM run_counts"
                     " CROSS JOIN series ON series.key = series WHERE run = ? AND kind = 'cast'"
                     " GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2",
        "i", run);
    while (db_next(db, row)) {
        cJSON *cast = json_append_object(casts);
        json_add_text(cast, "from", db_text(row, 0));
        json_add_text(cast, "to", db_text(row, 1));
        json_add_count(cast, "calls", db_integer(row, 2));
        json_add_amount(cast, "bytes", db_real(row, 3));
    }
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
    json_add_text(document, "format", "ampprof.run/1");
    run_summary_write(call, run, document);
    write_ops(db,
              db_query(db,
                       "SELECT " OP_COLUMNS " FROM run_counts CROSS JOIN series"
                       " ON series.key = series WHERE run = ? AND kind = 'op'" OP_GROUPS,
                       "i", run),
              document, NULL);
    if (detail == RUN_WITH_RANKS)
        write_ranks(call, run, document);
    write_casts(db, run, document);
    /* The format has these members, and no collector fills them. */
    cJSON_AddArrayToObject(document, "by_module");
    cJSON_AddNullToObject(document, "gpu");
    cJSON_AddArrayToObject(document, "findings");
    write_blind_spots(db, run, document);
}
