/* The kinds of work that counts refer to, and the sites that samples do. Runs inside the writer's
 * transaction. */
#ifndef DAEMON_SERIES_H
#define DAEMON_SERIES_H

#include "common/row.h"
#include "daemon/db.h"

/* The other kinds are row_kind_names. */
#define SERIES_KERNEL "kernel"

#define SITE_COLUMNS "module, reason, cause_op, cause_module, file, line, detail"

/* The columns of `series` in schema.sql. Borrowed strings; NULL for what does not apply. */
struct series {
    const char *kind, *op, *context, *op_class, *dtype, *to_dtype, *phase, *device;
    const char *kernel, *family, *tensor_core;
};

struct series series_of_row(const struct row_key *key);

/* -1 if no run has counted it. */
int64_t series_find(struct db *db, const struct series *series);

/* Each adds it if it is new. Of `site`, only the module and the cause matter. */
int64_t series_key(struct db *db, const struct series *series);
int64_t site_key(struct db *db, const struct site *site);

/* Sites too. It reads every run's counts, so call it once after many removals. */
void series_delete_unused(struct db *db);

#endif
