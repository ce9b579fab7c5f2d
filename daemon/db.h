/* A SQLite connection with cached statements.
 *
 * Errors stick: after one, every call does nothing until the transaction ends, so a caller runs its
 * statements and checks once. One thread at a time for each connection. */
#ifndef DAEMON_DB_H
#define DAEMON_DB_H

#include <sqlite3.h>

#include "common/error.h"

/* The sum of a column, or NULL if any part of it is not known. */
#define KNOWN_TOTAL(column) "CASE WHEN count(" column ") = count(*) THEN total(" column ") END"
#define KNOWN_FLOPS KNOWN_TOTAL("flops")
#define KNOWN_BYTES KNOWN_TOTAL("bytes")

enum db_mode { DB_WRITE, DB_READ };
enum { DB_STATEMENTS_MAX = 128 };

struct db {
    sqlite3 *connection;
    enum db_mode mode;
    int result; /* -EBADMSG: the values broke a constraint. -EIO: any other failure. */
    struct error error;
    size_t statement_count;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } statements[DB_STATEMENTS_MAX];
};

/* For writing, it creates the database or brings it up to date. A foreign or newer file is refused
 * and left as it is. Call db_close even after a failure. */
int db_open(struct db *db, const char *path, enum db_mode mode, struct error *error);
void db_close(struct db *db);

void db_begin(struct db *db);

/* Rolls back what the transaction has done, and ends it. */
void db_cancel(struct db *db);

/* Commits, or rolls back after an error. Returns that error and clears it. */
int db_end(struct db *db, struct error *error);

/* Starts a query. `sql` must be a literal. Each letter of `types` takes one argument:
 *   i  int64_t     n  int64_t, NULL if negative     d  double, NULL if NaN     t  string or NULL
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
