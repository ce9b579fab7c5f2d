/* Offers near matches for a name that was not found. Runs inside a transaction. */
#ifndef DAEMON_NEAR_H
#define DAEMON_NEAR_H

#include "daemon/db.h"

/* Ends the sentence in `error` with a question about the few names that are like `wanted`, if any
 * are. Each row of `names` has a name, and the text to offer for it. */
void near_suggest(struct db *db, sqlite3_stmt *names, const char *wanted, struct error *error);

#endif
