/* Judges a database file by reading alone, so that one that is refused stays as it is.
 * Errors stick to `db`. */
#ifndef DAEMON_DB_CHECK_H
#define DAEMON_DB_CHECK_H

#include "daemon/db.h"

enum { DB_APPLICATION_ID = 0x414D5050 }; /* "AMPP" */

/* Returns its format's version, or 0 if it is empty. It fails if the file is foreign, of a version
 * above `newest`, or damaged. It reads all of the file. */
int64_t db_check_file(struct db *db, int64_t newest);

/* Fails if `db` lacks a table or a column that `model` has. */
void db_check_schema(struct db *db, struct db *model);

#endif
