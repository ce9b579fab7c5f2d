#include "daemon/db.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/embed.h"

EMBED_FILE(schema_sql, "schema.sql");

/* Script N takes a database from version N to N + 1. Only ever add to the end. */
static const char *const migrations[] = {schema_sql};

enum {
    APPLICATION_ID = 0x414D5050, /* "AMPP" */
    BUSY_TIMEOUT_MS = 500,
};

static bool check(struct db *db, int code) {
    bool good = code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE;
    if (!good && !db->result)
        db->result = fail(&db->error, code == SQLITE_CONSTRAINT ? EBADMSG : EIO, "%s",
                          sqlite3_errmsg(db->connection));
    return good;
}

static void run_script(struct db *db, const char *sql) {
    if (!db->result)
        check(db, sqlite3_exec(db->connection, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct db *db, const char *sql) {
    for (size_t i = 0; i < db->statement_count; i++)
        if (db->statements[i].sql == sql)
            return db->statements[i].statement;
    sqlite3_stmt *statement = NULL;
    if (db->statement_count == DB_STATEMENTS_MAX) {
        db->result = fail(&db->error, EIO, "DB_STATEMENTS_MAX is too small");
    } else if (check(db, sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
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
            check(db, sqlite3_bind_text(statement, place, text, -1, SQLITE_STATIC));
        } else if (*types == 'd') {
            check(db, sqlite3_bind_double(statement, place, va_arg(args, double)));
        } else {
            int64_t value = va_arg(args, int64_t);
            check(db, *types == 'n' && value < 0 ? sqlite3_bind_null(statement, place)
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
    check(db, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

int64_t db_first_integer(struct db *db, sqlite3_stmt *statement) {
    if (!db_next(db, statement))
        return -1;
    int64_t value = db_integer(statement, 0);
    check(db, sqlite3_reset(statement));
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

void db_begin(struct db *db) {
    run_script(db, db->mode == DB_WRITE ? "BEGIN IMMEDIATE" : "BEGIN");
}

int db_end(struct db *db, struct error *error) {
    /* A query that was left half read would keep its snapshot, and the WAL could not be reset. */
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_reset(db->statements[i].statement);
    run_script(db, "COMMIT");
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

/* Returns the file's version. It only reads, so a file that is refused stays untouched. */
static int64_t check_identity(struct db *db) {
    int64_t version = db_run(db, "PRAGMA user_version", "");
    bool ours = db_run(db, "PRAGMA application_id", "") == APPLICATION_ID && version > 0;
    bool empty = db_run(db, "SELECT count(*) FROM sqlite_schema", "") == 0 && version == 0;
    if (!db->result && !ours && !empty)
        db->result = fail(&db->error, EIO, "it is not an ampprof database");
    if (!db->result && version > (int64_t)COUNT_OF(migrations))
        db->result = fail(&db->error, EIO,
                          "its format is %d, from a newer ampprof; this one "
                          "reads %zu",
                          (int)version, COUNT_OF(migrations));
    return version;
}

static void migrate(struct db *db) {
    int64_t version = check_identity(db);
    /* Lets the file shrink when runs are removed. It can only be chosen for an empty one. */
    if (version == 0)
        run_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    /* NORMAL survives any crash of the daemon. FULL would add only power cuts, and would make each
     * ack wait for a disk that the job may be filling with a checkpoint. */
    run_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                   "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216");
    for (; !db->result && version < (int64_t)COUNT_OF(migrations); version++) {
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d;",
                 APPLICATION_ID, (int)version + 1);
        db_begin(db);
        run_script(db, migrations[version]);
        run_script(db, stamp);
        run_script(db, "COMMIT");
    }
}

int db_open(struct db *db, const char *path, enum db_mode mode, struct error *error) {
    *db = (struct db){.mode = mode};
    int flags =
        mode == DB_WRITE ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    if (check(db, sqlite3_open_v2(path, &db->connection, flags | SQLITE_OPEN_NOMUTEX, NULL)))
        sqlite3_busy_timeout(db->connection, BUSY_TIMEOUT_MS);
    /* So that reading still works when the disk is full. */
    run_script(db, "PRAGMA temp_store = MEMORY");
    if (mode == DB_WRITE)
        migrate(db);
    return db->result ? fail(error, EIO, "cannot open %s: %s", path, db->error.text) : 0;
}

void db_close(struct db *db) {
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].statement);
    sqlite3_close(db->connection);
    *db = (struct db){0};
}
