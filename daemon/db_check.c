#include "daemon/db_check.h"

#include <errno.h>
#include <string.h>

static void check_pages(struct db *db) {
    sqlite3_stmt *row = db_query(db, "PRAGMA quick_check(1)", "");
    const char *verdict = db_next(db, row) ? db_text(row, 0) : NULL;
    if (verdict && strcmp(verdict, "ok") != 0) {
        const char *last_line = strrchr(verdict, '\n');
        db_fail(db, EIO, DB_DAMAGED, last_line ? last_line + 1 : verdict);
    }
    sqlite3_reset(row);
}

int64_t db_check_file(struct db *db, int64_t newest) {
    int64_t version = db_run(db, "PRAGMA user_version", "");
    bool ours = db_run(db, "PRAGMA application_id", "") == DB_APPLICATION_ID && version > 0;
    if (ours && version > newest)
        db_fail(db, EIO, "its format is %d, from a newer ampprof; this one reads %d", (int)version,
                (int)newest);
    bool empty = db_run(db, "SELECT count(*) FROM sqlite_schema", "") == 0 && version == 0;
    if (!ours && !empty)
        db_fail(db, EIO, "it is not an ampprof database");
    check_pages(db);
    return version;
}

void db_check_schema(struct db *db, struct db *model) {
    sqlite3_stmt *wanted =
        db_query(model,
                 "SELECT item.name, field.name, item.name || '.' || field.name"
                 " || ' is missing' FROM sqlite_schema AS item,"
                 " pragma_table_info(item.name) AS field WHERE item.type = 'table'",
                 "");
    while (!db->result && db_next(model, wanted))
        if (db_run(db, "SELECT 1 FROM pragma_table_info(?) WHERE name = ?", "tt",
                   db_text(wanted, 0), db_text(wanted, 1)) < 0)
            db_fail(db, EIO, DB_DAMAGED, db_text(wanted, 2));
    if (model->result)
        db_fail(db, EIO, "%s", model->error.text);
}
