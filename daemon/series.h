/* The kinds of work that counts refer to. Runs inside the writer's transaction. */
#ifndef DAEMON_SERIES_H
#define DAEMON_SERIES_H

#include "daemon/db.h"

/* The other kinds are row_kind_names. */
#define SERIES_KERNEL "kernel"

/* The columns of `series` in schema.sql. Borrowed strings; NULL for what does not apply. */
struct series {
    const char *kind, *op, *context, *op_class, *dtype, *to_dtype, *phase, *device;
    const char *kernel, *family, *tensor_core;
};

struct counts {
    int64_t calls;
    double flops, bytes; /* NaN if not known; 0 for a kernel, so that it adds nothing to totals */
    int64_t gpu_ns;
};

/* Adds the series if it is new. */
int64_t series_key(struct db *db, const struct series *series);

/* Reads every run's counts, so call it once after many removals. */
void series_delete_unused(struct db *db);

#endif
