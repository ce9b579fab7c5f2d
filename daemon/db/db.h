/* A SQLite connection with cached statements.
 *
 * Errors stick: after one, every call does nothing until the transaction ends, so a caller runs its
 * statements and checks once. One thread at a time for each connection. */
#ifndef DAEMON_DB_DB_H
#define DAEMON_DB_DB_H

#include <sqlite3.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "daemon/db/db_file_watch.h"

/* The sum of a column, or NULL if any part of it is not known. */
#define KNOWN_TOTAL(column) "CASE WHEN count(" column ") = count(*) THEN total(" column ") END"
#define KNOWN_FLOPS KNOWN_TOTAL("flops")
#define KNOWN_BYTES KNOWN_TOTAL("bytes")

/* The time of ops, or NULL where nobody timed them. */
#define KNOWN_TIME "nullif(total(time_ns), 0)"

/* Of a row of counts and its series, as op_row_is_unweighed. */
#define IS_UNWEIGHED "(flops IS NULL AND basis_includes('flops', class))"

#define DB_DAMAGED "it is damaged (%s); move it away, or restore a backup"

enum db_mode {
    DB_WRITE, /* checks the file, and then creates it or brings it up to date */
    DB_CHECK, /* checks the file, and only reads */
    DB_READ,  /* only reads */
};
enum { DB_STATEMENTS_MAX = 256 };

struct db {
    sqlite3 *connection;
    enum db_mode mode;
    int result; /* -EBADMSG: the values broke a constraint. -EIO: any other failure. */
    struct error error;
    struct file_watch *watch; /* if set, a transaction fails unless the files are in place */
    int wal_pages_allowed;
    size_t statement_count;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } statements[DB_STATEMENTS_MAX];
};

/* A foreign, newer or damaged file fails the check, and is left as it is. `db` must not move while
 * it is open. Call db_close even after a failure. */
int db_open(struct db *db, const char *path, enum db_mode mode, struct error *error);
void db_close(struct db *db);

void db_begin(struct db *db);

/* Rolls back what the transaction has done, and ends it. */
void db_cancel(struct db *db);

/* Commits, if there is a transaction, or rolls back after an error. Returns that error and clears
 * it. */
int db_end(struct db *db, struct error *error);

/* Sets the error, unless there is one. `code` is EBADMSG or EIO. */
#define db_fail(db, code, ...)                                                                     \
    (void)((db)->result || ((db)->result = fail(&(db)->error, code, __VA_ARGS__)))

/* Fails unless SQLite's result is a success, and returns whether it is. */
bool db_check(struct db *db, int code);

/* Fails if the buffer has run out of memory. */
void db_check_memory(struct db *db, const struct buffer *buffer);

/* Between transactions: empties the write-ahead log, and the cache. False if the log is left, as
 * when a reader needs it. */
bool db_shrink(struct db *db);

/* Runs statements that take no arguments and need not be literals. */
void db_script(struct db *db, const char *sql);

/* Starts a query. `sql` must be a literal. Each letter of `types` takes one argument:
 *   i  int64_t     n  int64_t, NULL if negative     d  double, NULL if NaN     t  string or NULL
 *   b  const struct buffer *, as a blob
 * Strings must last until the rows are read. Starting the same SQL again ends the earlier query. */
sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);

/* Moves to the next row. False at the end and after an error. */
bool db_next(struct db *db, sqlite3_stmt *statement);

/* Runs a statement, and returns the integer in its first row and column, or -1 if there is none. */
int64_t db_first_integer(struct db *db, sqlite3_stmt *statement);
#define db_run(db, ...) db_first_integer(db, db_query(db, __VA_ARGS__))

/* Columns, with NULL as it is passed in. The text lasts until the next row. */
const char *db_text(sqlite3_stmt *row, int column);
int64_t db_integer(sqlite3_stmt *row, int column);
double db_real(sqlite3_stmt *row, int column);

#endif
