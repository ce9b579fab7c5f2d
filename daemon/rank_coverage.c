#include "daemon/rank_coverage.h"

#include "daemon/source_counts.h"

struct amounts {
    bool is_met;
    double calls, flops, bytes;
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

void rank_coverage_add(struct db *db, sqlite3_stmt *sources, struct series_memo *memo,
                       struct coverage *coverage) {
    struct amounts sums[CLASS_COUNT][DTYPE_COUNT] = {0};
    struct count_set set = {0};
    while (db_next(db, sources)) {
        source_counts_load(db, db_integer(sources, 0), &set);
        for (size_t i = 0; i < count_set_size(&set); i++) {
            const struct count_entry *entry = count_set_entries(&set) + i;
            const struct series_facts facts = facts_of(db, memo, entry->series);
            if (facts.op_class < 0 || facts.dtype < 0)
                continue;
            struct amounts *sum = &sums[facts.op_class][facts.dtype];
            *sum = (struct amounts){true, sum->calls + (double)entry->counts.calls,
                                    sum->flops + entry->counts.flops,
                                    sum->bytes + entry->counts.bytes};
        }
    }
    count_set_free(&set);
    for (int op_class = 0; op_class < CLASS_COUNT; op_class++)
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            const struct amounts *sum = &sums[op_class][dtype];
            if (sum->is_met)
                coverage_add(coverage, op_class_names[op_class], dtype_names[dtype], sum->calls,
                             sum->flops, sum->bytes);
        }
}
