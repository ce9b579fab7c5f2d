#include "daemon/run_ranks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "common/buffer.h"
#include "common/measure_by.h"
#include "daemon/rank_mix.h"

enum { MISSING_LISTED_MAX = 4096 };

#define HAS_FLOPS "class IN ('matmul', 'conv', 'attention')"

int64_t run_lowest_rank(struct db *db, int64_t run) {
    return db_run(db, "SELECT coalesce(min(rank), 0)" RANKED_SOURCES, "i", run);
}

static void write_missing(struct db *db, int64_t run, cJSON *list) {
    int64_t world_size = db_run(db, "SELECT world_size FROM runs WHERE key = ?", "i", run);
    sqlite3_stmt *present =
        db_query(db, "SELECT DISTINCT coalesce(rank, ?2)" RANKED_SOURCES " ORDER BY 1", "ii", run,
                 run_lowest_rank(db, run));
    /* With no rank at all, the run has another story to tell. */
    if (!db_next(db, present))
        return;
    int64_t next = db_integer(present, 0);
    for (int64_t rank = 0, listed = 0; rank < world_size && listed < MISSING_LISTED_MAX; rank++) {
        if (rank == next) {
            next = db_next(db, present) ? db_integer(present, 0) : -1;
        } else {
            json_add_item(list, NULL, cJSON_CreateNumber((double)rank));
            listed++;
        }
    }
}

/* What ranks are compared on. Where there is a backward pass, it is that alone: it mirrors the
 * training, and an evaluation that only some ranks run has none. */
struct yardstick {
    enum phase phase;
    enum basis basis;
};

static struct yardstick choose_yardstick(struct db *db, int64_t run) {
    sqlite3_stmt *row = db_query(db,
                                 "SELECT max(phase = 'backward' AND calls > 0), max(flops IS NULL)"
                                 " FROM run_totals WHERE run = ? AND " HAS_FLOPS,
                                 "i", run);
    bool found = db_next(db, row);
    return (struct yardstick){found && db_integer(row, 0) > 0 ? PHASE_BACKWARD : PHASE_FORWARD,
                              found && db_integer(row, 1) > 0 ? BASIS_CALLS : BASIS_FLOPS};
}

/* Appends a struct rank_mix for each rank that has such work. */
static void read_mixes(struct db *db, int64_t run, struct yardstick by, struct buffer *mixes) {
    sqlite3_stmt *row = db_query(
        db,
        "WITH wanted AS MATERIALIZED (SELECT series.key, dtype FROM run_counts CROSS JOIN series"
        "  ON series.key = series WHERE run = ?1 AND kind = 'op' AND phase = ?3 AND " HAS_FLOPS ")"
        " SELECT coalesce(rank, ?2), dtype, total(calls), total(flops)"
        " FROM (SELECT key, rank" RANKED_SOURCES ") AS own CROSS JOIN wanted"
        " CROSS JOIN source_counts ON source = own.key AND series = wanted.key"
        " GROUP BY 1, 2 ORDER BY 1",
        "iit", run, run_lowest_rank(db, run), phase_names[by.phase]);
    struct rank_mix *mix = NULL;
    while (db_next(db, row)) {
        int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 1));
        double work = db_real(row, by.basis == BASIS_FLOPS ? 3 : 2);
        if (dtype < 0 || work <= 0)
            continue;
        if (!mix || mix->rank != db_integer(row, 0)) {
            if (!(mix = buffer_extend(mixes, sizeof *mix)))
                return;
            *mix = (struct rank_mix){.rank = db_integer(row, 0)};
        }
        mix->calls += db_real(row, 2);
        mix->work[dtype] = work;
    }
}

static void write_shares(const struct rank_mix *mix, cJSON *shares) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (mix->work[dtype] > 0)
            json_add_share(shares, dtype_names[dtype], rank_mix_share(mix, dtype));
}

static void write_host(struct db *db, int64_t run, int64_t rank, cJSON *item) {
    sqlite3_stmt *row = db_query(db, "SELECT host, max(started_ms)" RANKED_SOURCES " AND rank = ?2",
                                 "ii", run, rank);
    json_add_text(item, "host", db_next(db, row) ? db_text(row, 0) : NULL);
}

static int by_rank(const void *left, const void *right) {
    const struct rank_mix *a = left, *b = right;
    return ORDER_OF(a->rank, b->rank);
}

static void write_differing(struct db *db, int64_t run, cJSON *list) {
    const struct yardstick by = choose_yardstick(db, run);
    struct buffer store = {0};
    read_mixes(db, run, by, &store);
    struct rank_mix *mixes = (struct rank_mix *)(void *)store.data;
    size_t count = store.size / sizeof *mixes;
    if (store.failed && !db->result)
        db->result = fail(&db->error, EIO, "out of memory");
    if (count > 1) {
        const struct rank_mix typical = rank_mix_typical(mixes, count);
        qsort(mixes, count, sizeof *mixes, by_rank);
        for (const struct rank_mix *mix = mixes; mix < mixes + count; mix++) {
            if (!rank_mix_differs(mix, &typical))
                continue;
            cJSON *item = json_append_object(list);
            json_add_count(item, "rank", mix->rank);
            write_host(db, run, mix->rank, item);
            json_add_text(item, "phase", phase_names[by.phase]);
            json_add_text(item, "basis", basis_names[by.basis]);
            write_shares(mix, cJSON_AddObjectToObject(item, "shares"));
            write_shares(&typical, cJSON_AddObjectToObject(item, "typical"));
        }
    }
    buffer_free(&store);
}

void run_write_odd_ranks(struct db *db, int64_t run, cJSON *document) {
    write_missing(db, run, cJSON_AddArrayToObject(document, "missing_ranks"));
    write_differing(db, run, cJSON_AddArrayToObject(document, "differing_ranks"));
}
