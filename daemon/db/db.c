#include "daemon/db/db.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

void db_check_memory(struct db *db, const struct buffer *buffer) {
    if (buffer->failed)
        db_fail(db, EIO, "out of memory");
}

bool db_check(struct db *db, int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    const char *text = sqlite3_errmsg(db->connection);
    int cause = sqlite3_system_errno(db->connection);
    if (code == SQLITE_CORRUPT)
        db_fail(db, EIO, DB_DAMAGED, text);
    else if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause)
        db_fail(db, EIO, "%s (%s)", text, strerror(cause));
    else
        db_fail(db, code == SQLITE_CONSTRAINT ? EBADMSG : EIO, "%s", text);
    return false;
}

void db_script(struct db *db, const char *sql) {
    if (!db->result)
        db_check(db, sqlite3_exec(db->connection, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct db *db, const char *sql) {
    for (size_t i = 0; i < db->statement_count; i++)
        if (db->statements[i].sql == sql)
            return db->statements[i].statement;
    sqlite3_stmt *statement = NULL;
    if (db->statement_count == DB_STATEMENTS_MAX) {
        db->result = fail(&db->error, EIO, "DB_STATEMENTS_MAX is too small");
    } else if (db_check(db, sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                               &statement, NULL))) {
        db->statements[db->statement_count].sql = sql;
        db->statements[db->statement_count++].statement = statement;
    }
    return statement;
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...) {
    sqlite3_stmt *statement = db->result ? NULL : prepare(db, sql);
    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    va_list args;
    va_start(args, types);
    for (int place = 1; *types; types++, place++) {
        if (*types == 't') {
            const char *text = va_arg(args, const char *);
            db_check(db, sqlite3_bind_text(statement, place, text, -1, SQLITE_STATIC));
        } else if (*types == 'b') {
            const struct buffer *blob = va_arg(args, const struct buffer *);
            db_check(db,
                     sqlite3_bind_blob64(statement, place, blob->data, blob->size, SQLITE_STATIC));
        } else if (*types == 'd') {
            db_check(db, sqlite3_bind_double(statement, place, va_arg(args, double)));
        } else {
            int64_t value = va_arg(args, int64_t);
            db_check(db, *types == 'n' && value < 0 ? sqlite3_bind_null(statement, place)
                                                    : sqlite3_bind_int64(statement, place, value));
        }
    }
    va_end(args);
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement) {
    if (db->result)
        return false;
    int code = sqlite3_step(statement);
    db_check(db, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

int64_t db_first_integer(struct db *db, sqlite3_stmt *statement) {
    if (!db_next(db, statement))
        return -1;
    int64_t value = db_integer(statement, 0);
    db_check(db, sqlite3_reset(statement));
    return value;
}

const char *db_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

int64_t db_integer(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? -1 : sqlite3_column_int64(row, column);
}

double db_real(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN
                                                           : sqlite3_column_double(row, column);
}

static void check_file(struct db *db, bool has_written) {
    if (db->watch && !file_watch_is_intact(db->watch, has_written))
        db_fail(db, EIO, "%s", db->watch->loss.text);
}

void db_begin(struct db *db) {
    check_file(db, false);
    db_run(db, db->mode == DB_WRITE ? "BEGIN IMMEDIATE" : "BEGIN", "");
}

int db_end(struct db *db, struct error *error) {
    /* A query that was left half read would keep its snapshot, and the WAL could not be reset. */
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_reset(db->statements[i].statement);
    if (!sqlite3_get_autocommit(db->connection)) {
        db_run(db, "COMMIT", "");
        check_file(db, true);
    }
    if (!sqlite3_get_autocommit(db->connection))
        sqlite3_exec(db->connection, "ROLLBACK", NULL, NULL, NULL);
    int result = db->result;
    db->result = 0;
    return result ? fail(error, -result, "%s", db->error.text) : 0;
}

void db_cancel(struct db *db) {
    db->result = -ECANCELED;
    db_end(db, NULL);
}
