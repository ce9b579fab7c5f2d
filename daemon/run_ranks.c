#include "daemon/run_ranks.h"

#include <stdlib.h>

#include "common/buffer.h"
#include "common/measure_by.h"
#include "daemon/rank_mix.h"
#include "daemon/source_counts.h"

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

struct wanted_series {
    int64_t key;
    enum dtype dtype;
};

static void read_wanted(struct db *db, int64_t run, enum phase phase, struct buffer *wanted) {
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT series, dtype FROM run_counts CROSS JOIN series ON series.key = series"
                 " WHERE run = ? AND kind = 'op' AND phase = ? AND " HAS_FLOPS,
                 "it", run, phase_names[phase]);
    while (db_next(db, row)) {
        int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 1));
        if (dtype >= 0)
            buffer_append(wanted, &(struct wanted_series){db_integer(row, 0), dtype},
                          sizeof(struct wanted_series));
    }
    db_check_memory(db, wanted);
}

static void add_source(struct rank_mix *mix, const struct count_set *set,
                       const struct buffer *wanted, enum basis basis) {
    const struct wanted_series *series = (const struct wanted_series *)(const void *)wanted->data;
    for (size_t i = 0; i < wanted->size / sizeof *series; i++) {
        const struct count_entry *entry = count_set_find(set, series[i].key);
        if (!entry)
            continue;
        double calls = (double)entry->counts.calls;
        double work = basis == BASIS_FLOPS ? entry->counts.flops : calls;
        if (work > 0 && calls > 0) {
            mix->calls += calls;
            mix->work[series[i].dtype] += work;
        }
    }
}

static void keep_mix(const struct rank_mix *mix, struct buffer *mixes) {
    if (mix->calls > 0)
        buffer_append(mixes, mix, sizeof *mix);
}

/* Appends a struct rank_mix for each rank that has such work. SQL would sort every rank's rows. */
static void read_mixes(struct db *db, int64_t run, struct yardstick by, struct buffer *mixes) {
    struct buffer wanted = {0};
    struct count_set set = {0};
    struct rank_mix mix = {0};
    read_wanted(db, run, by.phase, &wanted);
    sqlite3_stmt *source =
        db_query(db, "SELECT coalesce(rank, ?2), key" RANKED_SOURCES " ORDER BY 1", "ii", run,
                 run_lowest_rank(db, run));
    while (db_next(db, source)) {
        if (db_integer(source, 0) != mix.rank) {
            keep_mix(&mix, mixes);
            mix = (struct rank_mix){.rank = db_integer(source, 0)};
        }
        source_counts_load(db, db_integer(source, 1), &set);
        add_source(&mix, &set, &wanted, by.basis);
    }
    keep_mix(&mix, mixes);
    db_check_memory(db, mixes);
    count_set_free(&set);
    buffer_free(&wanted);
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
