#include "daemon/query/run_ranks.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/model/measure_by.h"
#include "common/model/vocabulary.h"
#include "daemon/db/stored_counts.h"
#include "daemon/query/run_sums.h"

#define HAS_FLOPS "basis_includes('flops', class)"

int64_t run_lowest_rank(struct db *db, int64_t run) {
    return db_run(db, "SELECT coalesce(min(rank), 0)" RANKED_SOURCES, "i", run);
}

/* One rank's matmul, conv and attention work. */
struct rank_mix {
    int64_t rank;
    double calls;
    double work[DTYPE_COUNT]; /* not all 0 */
};

/* A dtype with a smaller share is not one that the rank uses. */
static const double USED_SHARE = 0.01;
/* The share of a rank's work that must be in other dtypes than the typical rank's. */
static const double MOVED_SHARE = 0.05;
/* How far apart two ranks' mean calls can be in size, and still be alike. */
static const double ALIKE_CALL_SIZE = 0.05;

static double total_of(const struct rank_mix *mix) {
    double total = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        total += mix->work[dtype];
    return total;
}

static double rank_mix_share(const struct rank_mix *mix, enum dtype dtype) {
    return mix->work[dtype] / total_of(mix);
}

static bool uses_low(const struct rank_mix *mix, enum dtype dtype) {
    return dtype_is_low_precision(dtype) && rank_mix_share(mix, dtype) >= USED_SHARE;
}

/* DTYPE_OTHER if it uses none. */
static enum dtype main_low_dtype(const struct rank_mix *mix) {
    enum dtype most = DTYPE_OTHER;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (uses_low(mix, dtype) && (most == DTYPE_OTHER || mix->work[dtype] > mix->work[most]))
            most = dtype;
    return most;
}

static double low_share(const struct rank_mix *mix) {
    double low = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        low += dtype_is_low_precision(dtype) ? mix->work[dtype] : 0;
    return low / total_of(mix);
}

static int by_falling_low_share(const void *left, const void *right) {
    const struct rank_mix *a = left, *b = right;
    double difference = low_share(b) - low_share(a);
    return difference != 0 ? ORDER_OF(difference, 0) : ORDER_OF(a->rank, b->rank);
}

/* The median of the ranks that use the commonest low-precision dtype, or none. Where that leaves a
 * choice, the one with more low precision. It sorts `mixes`, of which there is at least one. */
static struct rank_mix rank_mix_typical(struct rank_mix *mixes, size_t count) {
    qsort(mixes, count, sizeof *mixes, by_falling_low_share);
    size_t users[DTYPE_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        users[main_low_dtype(&mixes[i])]++;
    enum dtype commonest = main_low_dtype(&mixes[0]);
    for (size_t i = 1; i < count; i++)
        if (users[main_low_dtype(&mixes[i])] > users[commonest])
            commonest = main_low_dtype(&mixes[i]);
    size_t place = 0;
    for (size_t before = (users[commonest] - 1) / 2; place + 1 < count; place++)
        if (main_low_dtype(&mixes[place]) == commonest && before-- == 0)
            break;
    return mixes[place];
}

/* Batches of other sizes leave the number of calls as it is, and more steps leave their size. */
static bool run_the_same_model(const struct rank_mix *a, const struct rank_mix *b) {
    double size_a = total_of(a) / a->calls, size_b = total_of(b) / b->calls;
    return a->calls == b->calls || fabs(size_a - size_b) <= ALIKE_CALL_SIZE * fmax(size_a, size_b);
}

/* The stages of a pipeline hold different layers, so their shares may differ by design. They stand
 * out only if they have no low-precision dtype in common. */
static bool rank_mix_differs(const struct rank_mix *mix, const struct rank_mix *typical) {
    double moved = 0;
    bool has_dtype_in_common = false;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        moved += fabs(rank_mix_share(mix, dtype) - rank_mix_share(typical, dtype)) / 2;
        has_dtype_in_common |= uses_low(mix, dtype) && uses_low(typical, dtype);
    }
    return moved >= MOVED_SHARE && (!has_dtype_in_common || run_the_same_model(mix, typical));
}

/* What ranks are compared on. Where there is a backward pass, it is that alone: it mirrors the
 * training, and an evaluation that only some ranks run has none. */
struct yardstick {
    enum phase phase;
    enum basis basis;
};

static struct yardstick choose_yardstick(struct db *db, int64_t run) {
    int64_t backward = db_run(db,
                              "SELECT count(*) FROM run_totals"
                              " WHERE run = ? AND phase = 'backward' AND calls > 0 AND " HAS_FLOPS,
                              "i", run);
    struct coverage work = {0};
    run_add_totals(db, run, ALL_WORK, &work);
    return (struct yardstick){backward > 0 ? PHASE_BACKWARD : PHASE_FORWARD,
                              coverage_shared_basis(BASIS_FLOPS, coverage_op_basis(&work))};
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
    BUFFER_EACH(const struct wanted_series, series, *wanted) {
        const struct count_entry *entry = count_set_find(set, series->key);
        if (!entry)
            continue;
        double calls = (double)entry->counts.calls;
        double work = basis == BASIS_FLOPS ? entry->counts.flops : calls;
        if (work > 0 && calls > 0) {
            mix->calls += calls;
            mix->work[series->dtype] += work;
        }
    }
}

/* Remembers the class and the dtype of recent series, so that most rows cost no query. */
struct series_memo {
    struct series_facts {
        int64_t key;
        int op_class, dtype; /* negative for a series that is not an op's */
    } slots[2048];
};

static struct series_facts facts_of(struct db *db, struct series_memo *memo, int64_t key) {
    struct series_facts *facts = &memo->slots[(uint64_t)key % COUNT_OF(memo->slots)];
    if (facts->key == key)
        return *facts;
    *facts = (struct series_facts){key, -1, -1};
    sqlite3_stmt *row =
        db_query(db, "SELECT class, dtype FROM series WHERE key = ? AND kind = 'op'", "i", key);
    while (db_next(db, row)) {
        facts->op_class = vocabulary_find(op_class_names, CLASS_COUNT, db_text(row, 0));
        facts->dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 1));
    }
    return *facts;
}

static void add_coverage(struct db *db, struct series_memo *memo, const struct count_set *set,
                         struct coverage *coverage) {
    BUFFER_EACH(const struct count_entry, entry, set->entries) {
        const struct series_facts facts = facts_of(db, memo, entry->series);
        coverage_add(coverage, facts.op_class, facts.dtype,
                     (struct op_amounts){(double)entry->counts.calls, entry->counts.flops,
                                         entry->counts.bytes, (double)entry->counts.time_ns});
    }
}

static const char *host_of(struct db *db, int64_t run, int64_t rank) {
    sqlite3_stmt *row = db_query(db, "SELECT host, max(started_ms)" RANKED_SOURCES " AND rank = ?2",
                                 "ii", run, rank);
    return db_next(db, row) ? db_text(row, 0) : NULL;
}

static int by_rank(const void *left, const void *right) {
    const struct rank_mix *a = left, *b = right;
    return ORDER_OF(a->rank, b->rank);
}

static void list_differing(struct db *db, int64_t key, struct yardstick by, struct buffer store,
                           struct run *run) {
    struct rank_mix *mixes = (struct rank_mix *)(void *)store.data;
    size_t count = store.size / sizeof *mixes;
    if (count < 2)
        return;
    const struct rank_mix typical = rank_mix_typical(mixes, count);
    qsort(mixes, count, sizeof *mixes, by_rank);
    for (const struct rank_mix *mix = mixes; mix < mixes + count; mix++) {
        if (!rank_mix_differs(mix, &typical))
            continue;
        struct differing_rank rank = {mix->rank, run_keep(run, host_of(db, key, mix->rank)),
                                      .phase = (word_index)by.phase, .basis = (word_index)by.basis};
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            rank.shares[dtype] = rank_mix_share(mix, dtype);
            rank.typical[dtype] = rank_mix_share(&typical, dtype);
        }
        RUN_APPEND(run, run->differing_ranks, rank);
    }
}

/* One pass over the sources' counts. SQL would sort every rank's rows. */
void run_survey_ranks(struct db *db, int64_t key, struct measure_by by, struct run *run) {
    const struct yardstick yardstick = choose_yardstick(db, key);
    const size_t unmeasured = run->members & WITH_RANK_ROWS ? 0 : run->ranks.count;
    SCOPED(buffer) wanted = {0}, present = {0}, mixes = {0};
    SCOPED(count_set) set = {0};
    struct series_memo memo = {0};
    read_wanted(db, key, yardstick.phase, &wanted);
    sqlite3_stmt *source =
        db_query(db, "SELECT coalesce(rank, ?2), key" RANKED_SOURCES " ORDER BY 1", "ii", key,
                 run_lowest_rank(db, key));
    bool has_source = db_next(db, source);
    for (size_t place = 0; has_source; place++) {
        struct rank_mix mix = {.rank = db_integer(source, 0)};
        struct coverage work = {0};
        for (; has_source && db_integer(source, 0) == mix.rank; has_source = db_next(db, source)) {
            source_counts_load(db, db_integer(source, 1), &set);
            add_source(&mix, &set, &wanted, yardstick.basis);
            if (place < unmeasured)
                add_coverage(db, &memo, &set, &work);
        }
        buffer_append(&present, &mix.rank, sizeof mix.rank);
        if (mix.calls > 0)
            buffer_append(&mixes, &mix, sizeof mix);
        if (place < unmeasured)
            run->ranks.items[place].coverage = coverage_measure(&work, by);
    }
    db_check_memory(db, &present);
    db_check_memory(db, &mixes);
    run_list_missing_ranks(run, (const int64_t *)(void *)present.data,
                           present.size / sizeof(int64_t));
    list_differing(db, key, yardstick, mixes, run);
}
