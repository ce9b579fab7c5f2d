#include "daemon/db.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/embed.h"
#include "daemon/db_check.h"
#include "daemon/run_counts.h"
#include "daemon/source_counts.h"

EMBED_FILE(schema_sql, "schema.sql");

/* Script N takes a database from version N to N + 1. Only ever add to the end. */
static const char *const migrations[] = {schema_sql};

enum {
    BUSY_TIMEOUT_MS = 500,
    READER_WAIT_MS = 50,
    /* In pages of the write-ahead log. */
    CHECKPOINT_PAGES = 1000,
    WAL_PAGES = 4096,
};

void db_fail(struct db *db, int code, const char *format, ...) {
    if (db->result)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(db->error.text, sizeof db->error.text, format, args);
    va_end(args);
    db->result = -code;
}

void db_check_memory(struct db *db, const struct buffer *buffer) {
    if (buffer->failed)
        db_fail(db, EIO, "out of memory");
}

static bool check(struct db *db, int code) {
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
        } else if (*types == 'b') {
            const struct buffer *blob = va_arg(args, const struct buffer *);
            check(db, sqlite3_bind_blob64(statement, place, blob->data, blob->size, SQLITE_STATIC));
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
    db_run(db, db->mode == DB_WRITE ? "BEGIN IMMEDIATE" : "BEGIN", "");
}

int db_end(struct db *db, struct error *error) {
    /* A query that was left half read would keep its snapshot, and the WAL could not be reset. */
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_reset(db->statements[i].statement);
    if (!sqlite3_get_autocommit(db->connection))
        db_run(db, "COMMIT", "");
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

/* Moves the log into the file. For the modes that also empty it, readers must let go of it. */
static void checkpoint(struct db *db, int mode) {
    sqlite3_busy_timeout(db->connection, READER_WAIT_MS);
    sqlite3_wal_checkpoint_v2(db->connection, NULL, mode, NULL, NULL);
    sqlite3_busy_timeout(db->connection, BUSY_TIMEOUT_MS);
}

/* SQLite's own checkpoints never wait, so queries that keep coming would let the log grow for good.
 * A reader that outlasts the wait is not waited for again until the log has grown as much again. */
static int after_commit(void *context, sqlite3 *connection, const char *name, int pages) {
    (void)connection, (void)name;
    struct db *db = context;
    if (pages < WAL_PAGES)
        db->wal_pages_allowed = WAL_PAGES;
    if (pages >= db->wal_pages_allowed) {
        db->wal_pages_allowed = pages + WAL_PAGES;
        checkpoint(db, SQLITE_CHECKPOINT_RESTART);
    } else if (pages >= CHECKPOINT_PAGES) {
        checkpoint(db, SQLITE_CHECKPOINT_PASSIVE);
    }
    return SQLITE_OK;
}

void db_shrink(struct db *db) {
    checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE);
    sqlite3_db_release_memory(db->connection);
}

static void migrate(struct db *db, size_t version, size_t goal) {
    for (; !db->result && version < goal && version < COUNT_OF(migrations); version++) {
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d;",
                 DB_APPLICATION_ID, (int)version + 1);
        db_begin(db);
        run_script(db, migrations[version]);
        run_script(db, stamp);
        run_script(db, "COMMIT");
    }
}

static void connect_to(struct db *db, const char *path, enum db_mode mode) {
    *db = (struct db){.mode = mode};
    int flags =
        mode == DB_WRITE ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    if (!check(db, sqlite3_open_v2(path, &db->connection, flags | SQLITE_OPEN_NOMUTEX, NULL)))
        return;
    sqlite3_busy_timeout(db->connection, BUSY_TIMEOUT_MS);
    check(db, run_counts_register(db->connection));
    check(db, source_counts_register(db->connection));
    /* So that reading still works when the disk is full. */
    run_script(db, "PRAGMA temp_store = MEMORY");
}

/* Returns the file's version. */
static size_t check_file(struct db *db) {
    size_t version = (size_t)db_check_file(db, COUNT_OF(migrations));
    if (!db->result) {
        struct db model;
        connect_to(&model, ":memory:", DB_WRITE);
        migrate(&model, 0, version);
        db_check_schema(db, &model);
        db_close(&model);
    }
    return version;
}

static bool has_log(const struct db *db) {
    const char *path = sqlite3_db_filename(db->connection, NULL);
    struct stat log;
    return path && *path && stat(sqlite3_filename_wal(path), &log) == 0 && log.st_size > 0;
}

static void prepare_for_writing(struct db *db) {
    /* Or closing a file that is refused would move its log into it. */
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log(db), NULL);
    if (sqlite3_db_readonly(db->connection, NULL) > 0)
        db_fail(db, EIO, "it is read-only");
    size_t version = check_file(db);
    if (db->result)
        return;
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    /* Lets the file shrink when runs are removed. It can only be chosen for an empty one. */
    if (version == 0)
        run_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    /* NORMAL survives any crash of the daemon. FULL would add only power cuts, and would make each
     * ack wait for a disk that the job may be filling with a checkpoint. Debian's SQLite overwrites
     * what is deleted, which would make removing a run write as much as storing it. */
    run_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                   "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216;"
                   "PRAGMA secure_delete = FAST");
    sqlite3_wal_hook(db->connection, after_commit, db);
    migrate(db, version, COUNT_OF(migrations));
}

int db_open(struct db *db, const char *path, enum db_mode mode, struct error *error) {
    connect_to(db, path, mode);
    if (!db->result && mode == DB_WRITE)
        prepare_for_writing(db);
    if (!db->result && mode == DB_CHECK)
        check_file(db);
    return db->result ? fail(error, EIO, "cannot open %s: %s", path, db->error.text) : 0;
}

void db_close(struct db *db) {
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].statement);
    sqlite3_close(db->connection);
    *db = (struct db){0};
}
