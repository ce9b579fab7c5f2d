#include "daemon/db/stored_counts.h"

#include <errno.h>
#include <stdlib.h>

static const char select_packed[] = "SELECT counts FROM packed_counts WHERE source = ?";

static void unpack(sqlite3_stmt *row, struct count_set *set) {
    const void *bytes = sqlite3_column_blob(row, 0);
    if (bytes)
        buffer_append(&set->entries, bytes, (size_t)sqlite3_column_bytes(row, 0));
}

void source_counts_load(struct db *db, int64_t source, struct count_set *set) {
    buffer_clear(&set->entries);
    sqlite3_stmt *row = db_query(db, select_packed, "i", source);
    while (db_next(db, row))
        unpack(row, set);
    db_check_memory(db, &set->entries);
}

void source_counts_save(struct db *db, int64_t source, const struct count_set *set) {
    db_check_memory(db, &set->entries);
    if (count_set_size(set))
        db_run(db,
               "INSERT INTO packed_counts VALUES (?, ?)"
               " ON CONFLICT DO UPDATE SET counts = excluded.counts",
               "ib", source, &set->entries);
}

void source_counts_add(struct db *db, struct count_set *set, struct count_entry part) {
    struct count_entry *entry = count_set_place(set, part.series);
    if (!entry)
        db_check_memory(db, &set->entries);
    else if (!counts_add(&entry->counts, part.counts))
        db_fail(db, EBADMSG, "an op's count is too large");
}

void run_counts_load(struct db *db, int64_t run, struct count_set *set) {
    sqlite3_stmt *row = db_query(
        db, "SELECT series, calls, flops, bytes, time_ns FROM run_counts WHERE run = ? ORDER BY 1",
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
        sqlite3_result_int64(result, *name == 'c' ? entry->counts.calls : entry->counts.time_ns);
}

void run_counts_save(struct db *db, int64_t run, const struct count_set *stored,
                     const struct count_set *wanted) {
    SCOPED(buffer) raised = {0};
    BUFFER_EACH(const struct count_entry, now, wanted->entries) {
        const struct count_entry *was = count_set_find(stored, now->series);
        if (!was)
            db_run(db, "INSERT INTO run_counts VALUES (?, ?, ?, ?, ?, ?)", "iiiddi", run,
                   now->series, now->counts.calls, now->counts.flops, now->counts.bytes,
                   now->counts.time_ns);
        else if (was->counts.calls != now->counts.calls ||
                 was->counts.time_ns != now->counts.time_ns)
            buffer_append(&raised, now, sizeof *now);
    }
    db_check_memory(db, &raised);
    /* One pass over the run's rows. A statement for each would spend most of its time finding it.
     */
    if (raised.size)
        db_run(db,
               "UPDATE run_counts SET calls = count_in(?2, series, 'calls'),"
               " flops = count_in(?2, series, 'flops'), bytes = count_in(?2, series, 'bytes'),"
               " time_ns = count_in(?2, series, 'time_ns')"
               " WHERE run = ?1 AND count_in(?2, series, 'calls') IS NOT NULL",
               "ib", run, &raised);
}

/* The rest is the virtual table source_counts. */
enum column { SOURCE, SERIES, CALLS, FLOPS, BYTES, TIME_NS };

struct table {
    sqlite3_vtab base;
    sqlite3 *connection;
};

struct cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *select;
    int64_t source; /* whose counts are in `set`; a join may ask for many of them in turn */
    struct count_set set;
    size_t place, end;
};

static int on_connect(sqlite3 *connection, void *unused, int argc, const char *const *argv,
                      sqlite3_vtab **made, char **message) {
    (void)unused, (void)argc, (void)argv, (void)message;
    int code = sqlite3_declare_vtab(connection, "CREATE TABLE x (source INTEGER, series INTEGER,"
                                                " calls INTEGER, flops, bytes, time_ns INTEGER)");
    if (code != SQLITE_OK)
        return code;
    struct table *table = calloc(1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    table->connection = connection;
    *made = &table->base;
    return SQLITE_OK;
}

static int on_disconnect(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

static bool use_equality(sqlite3_index_info *plan, enum column column) {
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *given = &plan->aConstraint[i];
        if (given->usable && given->iColumn == (int)column &&
            given->op == SQLITE_INDEX_CONSTRAINT_EQ) {
            plan->aConstraintUsage[i].argvIndex = (int)column + 1;
            plan->aConstraintUsage[i].omit = true;
            return true;
        }
    }
    return false;
}

static int on_plan(sqlite3_vtab *table, sqlite3_index_info *plan) {
    (void)table;
    if (!use_equality(plan, SOURCE))
        return SQLITE_CONSTRAINT;
    plan->estimatedRows = use_equality(plan, SERIES) ? 1 : 300;
    plan->estimatedCost = (double)plan->estimatedRows;
    return SQLITE_OK;
}

static int on_open(sqlite3_vtab *table, sqlite3_vtab_cursor **made) {
    struct cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    int code = sqlite3_prepare_v2(((struct table *)table)->connection, select_packed, -1,
                                  &cursor->select, NULL);
    if (code == SQLITE_OK)
        *made = &cursor->base;
    else
        free(cursor);
    return code;
}

static int on_close(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    sqlite3_finalize(cursor->select);
    count_set_free(&cursor->set);
    free(cursor);
    return SQLITE_OK;
}

static int move_to_source(struct cursor *cursor, int64_t source) {
    if (source == cursor->source)
        return SQLITE_OK;
    cursor->source = source;
    buffer_clear(&cursor->set.entries);
    sqlite3_bind_int64(cursor->select, 1, source);
    if (sqlite3_step(cursor->select) == SQLITE_ROW)
        unpack(cursor->select, &cursor->set);
    int code = sqlite3_reset(cursor->select);
    return cursor->set.entries.failed ? SQLITE_NOMEM : code;
}

static int on_filter(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int argc,
                     sqlite3_value **argv) {
    (void)plan, (void)plan_text;
    struct cursor *cursor = (struct cursor *)base;
    int code = move_to_source(cursor, sqlite3_value_int64(argv[SOURCE]));
    cursor->place = 0;
    cursor->end = count_set_size(&cursor->set);
    if (argc > SERIES) {
        const struct count_entry *entry =
            count_set_find(&cursor->set, sqlite3_value_int64(argv[SERIES]));
        cursor->place = entry ? (size_t)(entry - count_set_entries(&cursor->set)) : 0;
        cursor->end = entry ? cursor->place + 1 : 0;
    }
    return code;
}

static int on_next(sqlite3_vtab_cursor *base) {
    ((struct cursor *)base)->place++;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base) {
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->place >= cursor->end;
}

static int on_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
    const struct cursor *cursor = (struct cursor *)base;
    const struct count_entry *entry = count_set_entries(&cursor->set) + cursor->place;
    const int64_t integers[] = {[SOURCE] = cursor->source,
                                [SERIES] = entry->series,
                                [CALLS] = entry->counts.calls,
                                [TIME_NS] = entry->counts.time_ns};
    if (column == FLOPS || column == BYTES) /* SQLite turns NaN into NULL */
        sqlite3_result_double(result, column == FLOPS ? entry->counts.flops : entry->counts.bytes);
    else
        sqlite3_result_int64(result, integers[column]);
    return SQLITE_OK;
}

static int on_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    const struct cursor *cursor = (struct cursor *)base;
    *rowid = (sqlite3_int64)((uint64_t)cursor->source << 32 | cursor->place);
    return SQLITE_OK;
}

void stored_counts_register(struct db *db) {
    static const sqlite3_module module = {
        .xConnect = on_connect,
        .xBestIndex = on_plan,
        .xDisconnect = on_disconnect,
        .xOpen = on_open,
        .xClose = on_close,
        .xFilter = on_filter,
        .xNext = on_next,
        .xEof = is_at_end,
        .xColumn = on_column,
        .xRowid = on_rowid,
    };
    db_check(db, sqlite3_create_module(db->connection, "source_counts", &module, NULL));
    db_check(db,
             sqlite3_create_function(db->connection, "count_in", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                     NULL, count_in, NULL, NULL));
}
