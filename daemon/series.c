#include "daemon/series.h"

#define COLUMNS                                                                                    \
    "op, kind, dtype, phase, device, context, to_dtype, class, kernel, family, tensor_core"
#define PLACES "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

struct series series_of_row(const struct row_key *key) {
    return (struct series){
        .kind = row_kind_names[key->kind],
        .op = key->name,
        .context = key->context,
        .op_class = op_class_names[key->op_class],
        .dtype = dtype_names[key->dtype],
        .to_dtype = key->kind == ROW_CAST ? dtype_names[key->to_dtype] : NULL,
        .phase = phase_names[key->phase],
        .device = key->device,
    };
}

static int64_t run_with(struct db *db, const char *sql, const struct series *series) {
    return db_run(db, sql, "ttttttttttt", or_empty(series->op), series->kind, series->dtype,
                  or_empty(series->phase), or_empty(series->device), or_empty(series->context),
                  or_empty(series->to_dtype), or_empty(series->op_class), or_empty(series->kernel),
                  or_empty(series->family), or_empty(series->tensor_core));
}

int64_t series_find(struct db *db, const struct series *series) {
    return run_with(db, "SELECT key FROM series WHERE (" COLUMNS ") = (" PLACES ")", series);
}

int64_t series_key(struct db *db, const struct series *series) {
    int64_t key = series_find(db, series);
    return key >= 0
               ? key
               : run_with(db, "INSERT INTO series (" COLUMNS ") VALUES (" PLACES ") RETURNING key",
                          series);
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
           " AND key NOT IN (SELECT series FROM sources CROSS JOIN source_counts"
           "  ON source = sources.key WHERE role = 'imported')"
           " AND key NOT IN (SELECT series FROM run_samples)",
           "");
    db_run(db, "DELETE FROM sites WHERE key NOT IN (SELECT site FROM run_samples)", "");
}
