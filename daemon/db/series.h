/* Gives keys to series, the kinds of work that counts refer to, and to the sites that samples refer
 * to. Runs inside the writer's transaction. */
#ifndef DAEMON_DB_SERIES_H
#define DAEMON_DB_SERIES_H

#include "common/base/buffer.h"
#include "common/model/row.h"
#include "daemon/db/db.h"

/* The other kinds are row_kind_names. */
#define SERIES_KERNEL "kernel"

#define SERIES_COLUMNS                                                                             \
    "op, kind, dtype, phase, device, context, to_dtype, class, kernel, family, tensor_core"
#define SITE_COLUMNS "module, reason, cause_op, cause_module, file, line, detail, caller"

/* The columns of run_samples that hold each site_fact, and how a row takes in those of `excluded`.
 */
#define SITE_FACT_COLUMNS "first_step, saved_bytes, copied_bytes, result_bytes"
#define SITE_FACTS_MERGED                                                                          \
    " first_step = coalesce(min(run_samples.first_step, excluded.first_step), "                    \
    "run_samples.first_step, excluded.first_step),"                                                \
    " saved_bytes = max(run_samples.saved_bytes, excluded.saved_bytes),"                           \
    " copied_bytes = max(run_samples.copied_bytes, excluded.copied_bytes),"                        \
    " result_bytes = max(run_samples.result_bytes, excluded.result_bytes)"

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

/* -1 if no run has sampled it. */
int64_t site_find(struct db *db, const struct site *site);

/* Deletes unused sites too. It reads every run's counts, so call it once after many removals. */
void series_delete_unused(struct db *db);

/* Remembers the keys of series, so that a report's rows cost no query. For the writer's thread.
 * Start from {0}. Clear it after a rollback or a removal, which may take series away. */
struct series_cache {
    struct series_slot *slots;
    size_t count;
    struct buffer names;
};

/* As series_find, for a series whose texts keep to the wire format's limits. */
int64_t series_cache_find(struct series_cache *cache, struct db *db, const struct series *series);

/* Also frees its memory. */
void series_cache_clear(struct series_cache *cache);

#endif
