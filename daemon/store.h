/* Writes reports to the database, each at most once. For the writer's thread alone. */
#ifndef DAEMON_STORE_H
#define DAEMON_STORE_H

#include "common/wire.h"
#include "daemon/db.h"

/* A report from the source itself, or one that was made from its journal after it ended. */
enum report_origin { FROM_SOURCE, FROM_JOURNAL };

struct store {
    struct db db;
    struct buffer changed_runs; /* int64_t keys, in the open transaction */
};

void store_begin(struct store *store);

/* Applies a report, whole or not at all. Returns 0, or -EALREADY if it holds nothing new, or
 * -EBADMSG if it is refused. After any other error the transaction will not commit. */
int store_report(struct store *store, const struct buffer *message, enum report_origin origin,
                 struct error *error);

/* Brings the changed runs' summaries up to date, and commits. */
int store_commit(struct store *store, struct error *error);

void store_close(struct store *store);

#endif
