/* What the daemon does once its database has been deleted, moved or replaced under it.
 *
 * It saves what the old file held, and stores nothing more: the user may be halfway through a
 * restore, and would replace a new file too. Jobs keep their journals for the next daemon.
 * For the writer's thread alone, between transactions. */
#ifndef DAEMON_SERVICE_LOST_DATABASE_H
#define DAEMON_SERVICE_LOST_DATABASE_H

#include "daemon/base/status.h"
#include "daemon/db/db.h"

struct lost_database {
    struct file_watch watch;
    struct db *db;
    struct status *status;
    int old_file;          /* O_PATH: it shows where the file has gone */
    char folder[PATH_MAX]; /* that has the copy; empty if there is none */
    bool has_nothing_to_save;
    struct error trouble;
    int64_t noticed_ms; /* by the steady clock */
};

/* Starts to watch the file of `db`, which is open for writing. Its transactions fail once the file
 * is lost. */
void lost_database_open(struct lost_database *rescue, struct db *db, struct status *status);

/* Whether the database has lost its place. The first time, it saves it and sets status->trouble. */
bool lost_database_check(struct lost_database *rescue);

/* Whether to stop waiting for the user, because jobs have waited `patience_ms` or their journals
 * pile up. */
bool lost_database_is_overdue(const struct lost_database *rescue, int64_t patience_ms);

/* After the other connections are closed, and before `db` is. Safe on {0}. */
void lost_database_close(struct lost_database *rescue);

#endif
