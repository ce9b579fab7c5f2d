#include "daemon/query/process_steps.h"

struct process_steps process_steps_start(struct db *db, int64_t run, enum counted_steps counted,
                                         int64_t like) {
    sqlite3_stmt *rows = db_query(
        db,
        "SELECT coalesce(rank, 0), started_ms, updated_ms, iif(?2, skipped_steps, steps), key,"
        " scaler_steps > 0 FROM sources WHERE run = ?1 AND role = 'process'"
        " AND (?3 IS NULL OR rank IS (SELECT rank FROM sources WHERE key = ?3))"
        " AND (iif(?2, scaler_steps, steps) > 0 OR key = ?3) ORDER BY 1, 2",
        "iin", run, (int64_t)(counted == SKIPPED_STEPS), like);
    return (struct process_steps){.rank = -1, .db = db, .rows = rows};
}

bool process_steps_next(struct process_steps *walk) {
    sqlite3_stmt *row = walk->rows;
    if (!db_next(walk->db, row))
        return false;
    if (db_integer(row, 0) != walk->rank)
        *walk = (struct process_steps){.rank = db_integer(row, 0), .db = walk->db, .rows = row};
    if (db_integer(row, 1) > walk->latest_end_ms && walk->before < INT64_MAX / 2) {
        walk->before += walk->longest;
        walk->longest = 0;
    }
    walk->own = db_integer(row, 3);
    walk->source = db_integer(row, 4);
    walk->has_scaler = db_integer(row, 5) > 0;
    if (walk->own > walk->longest)
        walk->longest = walk->own;
    if (db_integer(row, 2) > walk->latest_end_ms)
        walk->latest_end_ms = db_integer(row, 2);
    return true;
}

int64_t process_steps_before(struct db *db, int64_t run, int64_t source) {
    int64_t before = 0;
    for (struct process_steps each = process_steps_start(db, run, ALL_STEPS, source);
         process_steps_next(&each);)
        before = each.source == source ? each.before : before;
    return before;
}
