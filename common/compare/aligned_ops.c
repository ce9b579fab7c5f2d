#include "common/compare/aligned_ops.h"

#include <errno.h>
#include <string.h>

#include "common/base/id.h"
#include "common/json/json.h"
#include "common/json/run_json.h"
#include "common/run/module_path.h"
#include "common/run/run.h"

#define NO_OP "(outside any op)"

/* An op's or a kernel's row in one of the runs. */
struct aligned_row {
    const char *op, *module;
    const struct op_row *of_op; /* one of these two is NULL */
    const struct gpu_row *of_kernel;
    size_t run;
    size_t order; /* makes the sort stable, so that sums round the same way everywhere */
};

struct aligned_entry {
    double keys[RANK_KEYS];
    cJSON *json;
    size_t order; /* in which they were added, so by name */
};

static void add_row(struct aligned_ops *aligned, struct aligned_row row) {
    row.order = aligned->rows.size;
    buffer_append(&aligned->rows, &row, sizeof row);
}

static void add_op(struct aligned_ops *aligned, const struct op_row *row, const char *module,
                   size_t run) {
    static const char *const merged[CLASS_COUNT] = {[CLASS_MATMUL] = "(every matmul)",
                                                    [CLASS_CONV] = "(every conv)",
                                                    [CLASS_ATTENTION] = "(every attention)"};
    if (aligned->spans_compiler &&
        (row->op_class == CLASS_VIEW || !op_row_is_typical_of_module(row)))
        return;
    const char *op =
        aligned->merged_classes & 1u << row->op_class ? merged[row->op_class] : row->op;
    add_row(aligned, (struct aligned_row){op, module, row, .run = run});
}

/* Runs that use the same ops of a class in each phase have the same bits. */
static uint64_t ops_as_bits(const struct run *run, int op_class) {
    uint64_t bits = 0;
    FOR_EACH(row, run->ops)
        if (row->op_class == op_class)
            bits |= UINT64_C(1) << id_hash(ID_HASH_START + (unsigned)row->phase, row->op) % 61;
    return bits;
}

static void allow_for_compiler(struct aligned_ops *aligned, const struct run *const *runs) {
    for (size_t i = 1; i < aligned->run_count; i++)
        aligned->spans_compiler |= !runs[i]->compiled.count != !runs[0]->compiled.count;
    for (int op_class = 0; aligned->spans_compiler && op_class < CLASS_COUNT; op_class++)
        for (size_t i = 1; op_class_has_flops(op_class) && i < aligned->run_count; i++)
            if (ops_as_bits(runs[i], op_class) != ops_as_bits(runs[0], op_class))
                aligned->merged_classes |= 1u << op_class;
}

static int compare_rows(const void *left, const void *right) {
    const struct aligned_row *a = left, *b = right;
    int order = strcmp(a->op, b->op);
    order = order ? order : module_path_compare_folded(a->module, b->module);
    order = order ? order : module_path_compare(a->module, b->module);
    return order ? order : ORDER_OF(a->order, b->order);
}

static void sort_rows(struct aligned_ops *aligned) {
    if (aligned->rows.size)
        qsort(aligned->rows.data, aligned->rows.size / sizeof(struct aligned_row),
              sizeof(struct aligned_row), compare_rows);
    aligned->next_row = 0;
}

void aligned_start(struct aligned_ops *aligned, const struct run *const *runs, size_t count,
                   struct measure_by by) {
    *aligned = (struct aligned_ops){.run_count = count, .by = by, .per_step = true};
    struct coverage works[ALIGNED_RUNS_MAX];
    for (size_t i = 0; i < count; i++) {
        works[i] = run_work(runs[i]);
        if (by.basis < 0)
            aligned->by.basis =
                coverage_shared_basis(aligned->by.basis, coverage_default_basis(&works[i]));
    }
    by = aligned->by;
    allow_for_compiler(aligned, runs);
    for (size_t i = 0; i < count; i++) {
        const struct run *run = runs[i];
        aligned->runs[i] = (struct aligned_run){
            .run = run,
            .coverage = coverage_measure(&works[i], by),
            .work = by.basis < 0 ? 0 : coverage_total(&works[i], by.basis),
            .steps = run->facts.steps > 0 ? (double)run->facts.steps : (double)NAN,
            .is_estimate = run->facts.is_sampled};
        aligned->per_step &= run->facts.steps > 0;
        FOR_EACH(row, run->ops) {
            aligned->runs[i].calls += (double)row->calls;
            add_op(aligned, row, NULL, i);
        }
        FOR_EACH(row, run->gpu.rows)
            if (by.basis == BASIS_GPU_TIME)
                add_row(aligned,
                        (struct aligned_row){or_else(row->op, NO_OP), .of_kernel = row, .run = i});
    }
    sort_rows(aligned);
}

void aligned_restart_by_module(struct aligned_ops *aligned) {
    for (size_t i = 0; i < aligned->run_count; i++) {
        FOR_EACH(module, aligned->runs[i].run->modules)
            FOR_EACH(row, module->ops)
                add_op(aligned, row, module->name, i);
        /* Only some steps are located, and an op's counts are shared out as in those. */
        aligned->runs[i].is_estimate = true;
    }
    sort_rows(aligned);
}

static void tally_add(struct tally *tally, int phase, int dtype, double amount) {
    if (phase >= 0)
        tally->of[phase][dtype] += amount;
    tally->of[ALL_PHASES][dtype] += amount;
}

static void count_row(struct aligned_ops *aligned, const struct aligned_row *row) {
    const struct op_row *op = row->of_op;
    const struct gpu_row *kernel = row->of_kernel;
    struct op_use *use = &aligned->uses[row->run];
    bool has_work = aligned->runs[row->run].work > 0;
    use->ran = true;
    if (op) {
        aligned->op_class = op->op_class;
        use->time_ns += fmax(op->time_ns, 0);
        tally_add(&use->calls, op->phase, op->dtype, (double)op->calls);
        if (has_work && !isnan(op_row_work(op, aligned->by.basis)))
            tally_add(&use->work, op->phase, op->dtype, op_row_work(op, aligned->by.basis));
    } else if (has_work && basis_includes(BASIS_GPU_TIME, kernel->op_class, kernel->kernel_dtype)) {
        tally_add(&use->work, kernel->phase, kernel->kernel_dtype, (double)kernel->time_ns);
    }
}

static bool take_op(struct aligned_ops *aligned) {
    const struct aligned_row *rows = (const struct aligned_row *)aligned->rows.data;
    size_t count = aligned->rows.size / sizeof *rows;
    if (aligned->next_row == count)
        return false;
    aligned->op = rows[aligned->next_row].op;
    aligned->module = rows[aligned->next_row].module;
    aligned->op_class = CLASS_OTHER;
    for (size_t i = 0; i < aligned->run_count; i++)
        aligned->uses[i] = (struct op_use){.steps = aligned->runs[i].steps,
                                           .is_estimate = aligned->runs[i].is_estimate};
    while (aligned->next_row < count && strcmp(rows[aligned->next_row].op, aligned->op) == 0 &&
           module_path_compare(rows[aligned->next_row].module, aligned->module) == 0)
        count_row(aligned, &rows[aligned->next_row++]);
    return true;
}

static bool is_comparable(const struct aligned_ops *aligned) {
    bool ran_with_compiler = false, ran_without = false;
    for (size_t i = 0; i < aligned->run_count; i++)
        *(aligned->runs[i].run->compiled.count ? &ran_with_compiler : &ran_without) |=
            aligned->uses[i].ran;
    return !aligned->spans_compiler || op_class_has_flops(aligned->op_class) ||
           aligned->by.basis == BASIS_GPU_TIME || aligned->by.basis == BASIS_TIME ||
           (ran_with_compiler && ran_without);
}

bool aligned_next(struct aligned_ops *aligned) {
    while (take_op(aligned))
        if (is_comparable(aligned))
            return true;
    return false;
}

bool aligned_next_repeat(struct aligned_ops *aligned) {
    const struct aligned_row *rows = (const struct aligned_row *)aligned->rows.data;
    size_t next = aligned->next_row;
    return next < aligned->rows.size / sizeof *rows && strcmp(rows[next].op, aligned->op) == 0 &&
           module_path_compare_folded(rows[next].module, aligned->module) == 0 && take_op(aligned);
}

struct op_pair aligned_pair(const struct aligned_ops *aligned, size_t a, size_t b) {
    return (struct op_pair){&aligned->uses[a], &aligned->uses[b], aligned->op_class,
                            aligned->by.basis};
}

double aligned_op_share(const struct aligned_ops *aligned, size_t run) {
    return dtypes_total(aligned->uses[run].work.of[ALL_PHASES]) / aligned->runs[run].work;
}

double aligned_op_covered(const struct aligned_ops *aligned, size_t run) {
    return measure_covered_part(aligned->by, aligned->uses[run].work.of[ALL_PHASES]) /
           aligned->runs[run].work;
}

double aligned_delta(const struct aligned_ops *aligned, size_t a, size_t b) {
    return without_rounding_error(aligned->runs[b].coverage.covered -
                                  aligned->runs[a].coverage.covered);
}

cJSON *aligned_add_entry(struct aligned_ops *aligned, const double keys[RANK_KEYS]) {
    struct aligned_entry *entry = buffer_extend(&aligned->entries, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct aligned_entry){.json = cJSON_CreateObject(), .order = aligned->entries.size};
    for (size_t i = 0; i < RANK_KEYS; i++)
        entry->keys[i] = isnan(keys[i]) ? 0 : keys[i];
    json_add_text(entry->json, "op", aligned->op);
    json_add_text(entry->json, "class", op_class_names[aligned->op_class]);
    return entry->json;
}

cJSON *aligned_describe_use(const struct aligned_ops *aligned, size_t run) {
    const struct op_use *use = &aligned->uses[run];
    const struct aligned_run *whole = &aligned->runs[run];
    if (!use->ran)
        return cJSON_CreateNull();
    double work = dtypes_total(use->work.of[ALL_PHASES]);
    double calls = dtypes_total(use->calls.of[ALL_PHASES]);
    const double *mix = work > 0 ? use->work.of[ALL_PHASES] : use->calls.of[ALL_PHASES];
    double total = dtypes_total(mix);
    work = work > 0 ? work : (double)NAN;
    calls = calls > 0 ? calls : (double)NAN;

    cJSON *object = cJSON_CreateObject(), *dtypes = cJSON_AddObjectToObject(object, "dtypes");
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (mix[dtype] > 0)
            json_add_share(dtypes, dtype_names[dtype], mix[dtype] / total);
    json_add_share(object, "coverage", measure_covered_part(aligned->by, mix) / total);
    json_add_share(object, "share", work / whole->work);
    json_add_amount(object, "calls", calls / (aligned->per_step ? whole->steps : whole->calls));
    json_add_amount(object, "work", work / (aligned->per_step ? whole->steps : whole->work));
    return object;
}

void aligned_write_run(const struct aligned_ops *aligned, size_t run, cJSON *parent) {
    run_json_add(parent, "run", &facts_type, &aligned->runs[run].run->facts);
    run_json_add(parent, "coverage", &coverage_type, &aligned->runs[run].coverage);
}

void aligned_write_measure(const struct aligned_ops *aligned, cJSON *parent) {
    json_add_text(parent, "basis", aligned->by.basis < 0 ? NULL : basis_names[aligned->by.basis]);
    json_add_text(parent, "dtype", aligned->by.dtype < 0 ? NULL : dtype_names[aligned->by.dtype]);
    json_add_text(parent, "unit", aligned->per_step ? "per_step" : "share");
}

static int compare_entries(const void *left, const void *right) {
    const struct aligned_entry *a = left, *b = right;
    for (size_t i = 0; i < RANK_KEYS; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] > b->keys[i] ? -1 : 1;
    return ORDER_OF(a->order, b->order);
}

int aligned_end(struct aligned_ops *aligned, cJSON *ops, struct error *error) {
    struct aligned_entry *entries = (struct aligned_entry *)aligned->entries.data;
    size_t count = aligned->entries.size / sizeof *entries;
    if (count)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        json_add_item(ops, NULL, entries[i].json);
    bool failed = aligned->rows.failed || aligned->entries.failed;
    buffer_free(&aligned->rows);
    buffer_free(&aligned->entries);
    return failed ? fail(error, ENOMEM, "out of memory") : 0;
}
