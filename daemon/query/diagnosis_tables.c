#include "daemon/query/diagnosis_tables.h"

#include "common/base/id.h"
#include "common/run/module_path.h"
#include "common/run/module_pattern.h"
#include "daemon/db/db_fields.h"
#include "daemon/db/series.h"

/* An imported run may list one kind of work in several rows. */
#define OR_ADD_UP                                                                                  \
    " ON CONFLICT DO UPDATE SET calls = calls + excluded.calls, flops = flops + excluded.flops,"   \
    " bytes = bytes + excluded.bytes, time_ns = coalesce(time_ns + excluded.time_ns, time_ns, "    \
    "excluded.time_ns)"

void diagnosis_work_out(struct db *db, int64_t key, struct run *run) {
    stored_run_load(db, key, RUN_JUDGED | WITH_MODULES, DEFAULT_MEASURE, run);
}

/* A sum, because the order of a module's rows follows their weights. */
static uint64_t hash_dtypes(const struct run_section *module) {
    uint64_t sum = 0;
    FOR_EACH(row, module->ops) {
        const char *const parts[] = {module->name, row->op, dtype_names[row->dtype],
                                     phase_names[row->phase], row->device};
        if (!module->name || !op_class_computes(row->op_class) || !op_row_is_typical_of_module(row))
            continue;
        uint64_t hash = ID_HASH_START;
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            hash = id_hash(id_hash(hash, parts[i]), "\n");
        sum += hash ^ hash >> 32;
    }
    return sum;
}

static double share_of(const struct coverage_shares *coverage, enum dtype dtype) {
    return coverage->basis < 0 ? (double)NAN
                               : share_as_printed(coverage->of[coverage->basis][dtype]);
}

static void save_module(struct db *db, int64_t key, int64_t place,
                        const struct run_section *module) {
    const struct coverage_shares *coverage = &module->coverage;
    struct coverage work = {0};
    coverage_add_ops(&work, module->ops);
    db_run(db, "INSERT INTO run_modules VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "iititddddd", key,
           place, module->name, (int64_t)hash_dtypes(module),
           word_name(basis_names, coverage->basis), share_as_printed(coverage->covered),
           share_of(coverage, DTYPE_FP16), share_of(coverage, DTYPE_BF16),
           share_of(coverage, DTYPE_FP32),
           coverage->basis < 0 ? (double)NAN : coverage_total(&work, coverage->basis));
    FOR_EACH(row, module->ops) {
        const struct series series = {
            .kind = row_kind_names[ROW_OP],
            .op = row->op,
            .context = op_row_is_unweighed(row) ? row_context_unweighed("") : NULL,
            .op_class = op_class_names[row->op_class],
            .dtype = dtype_names[row->dtype],
            .phase = phase_names[row->phase],
            .device = row->device};
        db_run(db, "INSERT INTO run_module_counts VALUES (?, ?, ?, ?, ?, ?, ?)" OR_ADD_UP,
               "iiiiddd", key, place, series_key(db, &series), row->calls, row->flops, row->bytes,
               row->time_ns);
    }
}

void diagnosis_save(struct db *db, int64_t key, const struct run *run) {
    uint64_t hash = 0;
    FOR_EACH(module, run->modules)
        hash += hash_dtypes(module);
    db_run(db, "DELETE FROM diagnoses WHERE run = ?", "i", key);
    db_run(db, "INSERT INTO diagnoses VALUES (?, ?)", "ii", key, (int64_t)hash);
    db_write_list(db, "run_findings", key, &findings_type, &run->findings);
    FOR_EACH(row, run->reasons)
        db_run(db, "INSERT INTO run_reasons VALUES (?, ?, ?, ?, ?, ?, ?, ?)" OR_ADD_UP, "itttiddd",
               key, row->reason, op_class_names[row->op_class], dtype_names[row->dtype], row->calls,
               op_row_is_unweighed(row) ? 0 : row->flops, row->bytes, row->time_ns);
    for (size_t i = 0; i < run->modules.count; i++)
        save_module(db, key, (int64_t)i + 1, &run->modules.items[i]);
    db_run(db, "DELETE FROM pending_runs WHERE run = ?", "i", key);
}

static bool is_current(struct db *db, int64_t key) {
    return db_run(db,
                  "SELECT 1 FROM diagnoses WHERE run = ?1"
                  " AND NOT EXISTS (SELECT 1 FROM pending_runs WHERE run = ?1)",
                  "i", key) > 0;
}

/* Reads rows of a place and a name. */
static void add_modules(struct db *db, sqlite3_stmt *row, struct run *run) {
    while (db_next(db, row))
        RUN_APPEND(run, run->modules,
                   ((struct run_section){.number = db_integer(row, 0),
                                         .name = run_keep(run, db_text(row, 1))}));
}

void diagnosis_read_causes(struct db *db, int64_t key, struct run *run) {
    if (!is_current(db, key)) {
        diagnosis_work_out(db, key, run);
        return;
    }
    bool is_trace = db_run(db, "SELECT kind = 'trace' FROM runs WHERE key = ?", "i", key) > 0;
    stored_run_load(db, key, is_trace ? WITH_ROWS : 0, DEFAULT_MEASURE, run);
    db_read_list(db,
                 db_query(db, "SELECT * FROM run_findings WHERE run = ? ORDER BY place", "i", key),
                 &findings_type, &run->findings, run);
    db_read_list(db, db_query(db, "SELECT * FROM run_reasons WHERE run = ?", "i", key),
                 &reasons_type, &run->reasons, run);
    add_modules(
        db, db_query(db, "SELECT place, module FROM run_modules WHERE run = ? LIMIT 1", "i", key),
        run);
}

/* With `unlike`, only those modules that the run of that key does not have just so. */
static void read_modules(struct db *db, int64_t key, const char *pattern, int64_t unlike,
                         struct run *run) {
    if (!is_current(db, key)) {
        diagnosis_work_out(db, key, run);
        return;
    }
    run_init(run, WITH_MODULES);
    add_modules(db,
                db_query(db,
                         "SELECT place, module FROM run_modules WHERE run = ? AND dtypes_hash"
                         " NOT IN (SELECT dtypes_hash FROM run_modules WHERE run = ?)",
                         "in", key, unlike),
                run);
    FOR_EACH(module, run->modules)
        if (!pattern || module_pattern_may_cover(pattern, module->name))
            db_read_list(
                db,
                db_query(db,
                         "SELECT op, class, dtype, phase, device, calls, flops, bytes, time_ns"
                         " FROM run_module_counts CROSS JOIN series ON key = series"
                         " WHERE run = ? AND place = ?",
                         "ii", key, module->number),
                &ops_type, &module->ops, run);
}

void diagnosis_read_modules(struct db *db, int64_t key, const char *pattern, struct run *run) {
    read_modules(db, key, pattern, -1, run);
}

static int compare_names(const void *left, const void *right) {
    const struct run_section *a = left, *b = right;
    return module_path_compare(a->name, b->name);
}

void diagnosis_read_differing_modules(struct db *db, const int64_t keys[2], const char *pattern,
                                      struct run *const runs[2]) {
    bool are_current = is_current(db, keys[0]) && is_current(db, keys[1]);
    if (are_current &&
        db_run(db, "SELECT count(DISTINCT dtypes_hash) FROM diagnoses WHERE run IN (?, ?)", "ii",
               keys[0], keys[1]) == 1)
        return;
    for (int i = 0; i < 2; i++) {
        read_modules(db, keys[i], pattern, are_current ? keys[!i] : -1, runs[i]);
        const section_list modules = runs[i]->modules;
        if (modules.count)
            qsort(modules.items, modules.count, sizeof *modules.items, compare_names);
    }
}
