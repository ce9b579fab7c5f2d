#include "daemon/series.h"

#define COLUMNS                                                                                    \
    "op, kind, dtype, phase, device, context, to_dtype, class, kernel, family, tensor_core"
#define PLACES "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

int64_t series_key(struct db *db, const struct series *series) {
    static const char *const steps[] = {
        "SELECT key FROM series WHERE (" COLUMNS ") = (" PLACES ")",
        "INSERT INTO series (" COLUMNS ") VALUES (" PLACES ") RETURNING key",
    };
    int64_t key = -1;
    for (size_t i = 0; key < 0 && i < COUNT_OF(steps); i++)
        key =
            db_run(db, steps[i], "ttttttttttt", or_empty(series->op), series->kind, series->dtype,
                   or_empty(series->phase), or_empty(series->device), or_empty(series->context),
                   or_empty(series->to_dtype), or_empty(series->op_class), or_empty(series->kernel),
                   or_empty(series->family), or_empty(series->tensor_core));
    return key;
}

int64_t site_key(struct db *db, const struct site *site) {
    static const char *const steps[] = {
        "SELECT key FROM sites WHERE (" SITE_COLUMNS ") = (?, ?, ?, ?, ?, ?, ?)",
        "INSERT INTO sites (" SITE_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING key",
    };
    const struct cause *cause = &site->cause;
    int64_t key = -1;
    for (size_t i = 0; key < 0 && i < COUNT_OF(steps); i++)
        key = db_run(db, steps[i], "tttttii", site->module, reason_names[cause->reason], cause->op,
                     cause->location.module, cause->location.file, (int64_t)cause->location.line,
                     (int64_t)cause->detail);
    return key;
}

void series_delete_unused(struct db *db) {
    db_run(db,
           "DELETE FROM series WHERE key NOT IN (SELECT series FROM run_counts)"
           " AND key NOT IN (SELECT series FROM source_counts)"
           " AND key NOT IN (SELECT series FROM run_samples)",
           "");
    db_run(db, "DELETE FROM sites WHERE key NOT IN (SELECT site FROM run_samples)", "");
}
