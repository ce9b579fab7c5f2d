#include "daemon/run_counts.h"

void run_counts_load(struct db *db, int64_t run, struct count_set *set) {
    sqlite3_stmt *row = db_query(
        db, "SELECT series, calls, flops, bytes, gpu_ns FROM run_counts WHERE run = ? ORDER BY 1",
        "i", run);
    while (db_next(db, row)) {
        const struct count_entry entry = {sqlite3_column_int64(row, 0),
                                          {sqlite3_column_int64(row, 1), db_real(row, 2),
                                           db_real(row, 3), sqlite3_column_int64(row, 4)}};
        buffer_append(&set->entries, &entry, sizeof entry);
    }
    db_check_memory(db, &set->entries);
}

/* count_in(entries, series, name): the count of that name, or NULL if the series is not there. The
 * entries are those of a count_set, bound as they lie in memory. */
static void count_in(sqlite3_context *result, int argc, sqlite3_value **argv) {
    (void)argc;
    const struct count_set set = {{.data = (char *)sqlite3_value_blob(argv[0]),
                                   .size = (size_t)sqlite3_value_bytes(argv[0])}};
    const struct count_entry *entry = count_set_find(&set, sqlite3_value_int64(argv[1]));
    const unsigned char *name = sqlite3_value_text(argv[2]);
    if (!entry || !name)
        return;
    if (*name == 'f' || *name == 'b')
        sqlite3_result_double(result, *name == 'f' ? entry->counts.flops : entry->counts.bytes);
    else
        sqlite3_result_int64(result, *name == 'c' ? entry->counts.calls : entry->counts.gpu_ns);
}

void run_counts_save(struct db *db, int64_t run, const struct count_set *stored,
                     const struct count_set *wanted) {
    struct buffer raised = {0};
    for (size_t i = 0; i < count_set_size(wanted); i++) {
        const struct count_entry *now = count_set_entries(wanted) + i;
        const struct count_entry *was = count_set_find(stored, now->series);
        if (!was)
            db_run(db, "INSERT INTO run_counts VALUES (?, ?, ?, ?, ?, ?)", "iiiddi", run,
                   now->series, now->counts.calls, now->counts.flops, now->counts.bytes,
                   now->counts.gpu_ns);
        else if (was->counts.calls != now->counts.calls || was->counts.gpu_ns != now->counts.gpu_ns)
            buffer_append(&raised, now, sizeof *now);
    }
    db_check_memory(db, &raised);
    /* One pass over the run's rows. A statement for each would spend most of its time finding it.
     */
    if (raised.size)
        db_run(db,
               "UPDATE run_counts SET calls = count_in(?2, series, 'calls'),"
               " flops = count_in(?2, series, 'flops'), bytes = count_in(?2, series, 'bytes'),"
               " gpu_ns = count_in(?2, series, 'gpu_ns')"
               " WHERE run = ?1 AND count_in(?2, series, 'calls') IS NOT NULL",
               "ib", run, &raised);
    buffer_free(&raised);
}

int run_counts_register(sqlite3 *connection) {
    return sqlite3_create_function(connection, "count_in", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                                   count_in, NULL, NULL);
}
