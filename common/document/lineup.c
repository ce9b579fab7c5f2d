#include "common/document/lineup.h"

#include <errno.h>
#include <string.h>

#include "common/document/json.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

#define NO_OP "(outside any op)"

/* A row of "ops" or of "gpu" in one of the runs. */
struct lineup_row {
    const char *op, *module;
    const cJSON *json;
    size_t run;
    bool is_kernel;
    size_t order; /* makes the sort stable, so that sums round the same way everywhere */
};

struct lineup_entry {
    double keys[RANK_KEYS];
    cJSON *json;
    size_t order; /* in which they were added, so by name */
};

static int shared_basis(const struct lineup *lineup) {
    int shared = -1;
    for (size_t i = 0; i < lineup->run_count; i++) {
        int own = coverage_default_basis(&lineup->runs[i].coverage);
        if (own >= 0 && shared != BASIS_CALLS)
            shared = own;
    }
    return shared;
}

/* `row` has what the rows share. */
static void add_rows(struct lineup *lineup, const cJSON *rows, struct lineup_row row) {
    cJSON_ArrayForEach(row.json, rows) {
        row.op = text_or(row.json, "op", NO_OP);
        row.order = lineup->rows.size;
        buffer_append(&lineup->rows, &row, sizeof row);
    }
}

static double total_calls(const cJSON *document) {
    double calls = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops"))
        calls += number_of(op, "calls");
    return calls;
}

static int compare_rows(const void *left, const void *right) {
    const struct lineup_row *a = left, *b = right;
    int order = strcmp(a->op, b->op);
    order = order ? order : module_path_compare_folded(a->module, b->module);
    order = order ? order : module_path_compare(a->module, b->module);
    return order ? order : ORDER_OF(a->order, b->order);
}

static void sort_rows(struct lineup *lineup) {
    if (lineup->rows.size)
        qsort(lineup->rows.data, lineup->rows.size / sizeof(struct lineup_row),
              sizeof(struct lineup_row), compare_rows);
    lineup->next_row = 0;
}

void lineup_start(struct lineup *lineup, const cJSON *const *documents, size_t count,
                  struct measure_by by) {
    *lineup = (struct lineup){.run_count = count, .by = by, .per_step = true};
    for (size_t i = 0; i < count; i++) {
        double steps = number_of(member(documents[i], "run"), "steps");
        lineup->runs[i].document = documents[i];
        lineup->runs[i].steps = steps > 0 ? steps : (double)NAN;
        lineup->runs[i].is_estimate = run_is_sampled(documents[i]);
        lineup->per_step &= steps > 0;
        coverage_add_rows(&lineup->runs[i].coverage, documents[i]);
    }
    if (by.basis < 0)
        by.basis = lineup->by.basis = shared_basis(lineup);
    for (size_t i = 0; i < count; i++) {
        struct lineup_run *run = &lineup->runs[i];
        run->covered = coverage_share(&run->coverage, by);
        run->work = by.basis < 0 ? 0 : coverage_total(&run->coverage, by.basis);
        run->calls = total_calls(run->document);
        add_rows(lineup, member(run->document, "ops"), (struct lineup_row){.run = i});
        if (by.basis == BASIS_GPU_TIME)
            add_rows(lineup, member(member(run->document, "gpu"), "rows"),
                     (struct lineup_row){.run = i, .is_kernel = true});
    }
    sort_rows(lineup);
}

void lineup_restart_by_module(struct lineup *lineup) {
    for (size_t i = 0; i < lineup->run_count; i++) {
        const cJSON *part;
        cJSON_ArrayForEach(part, member(lineup->runs[i].document, "by_module"))
            add_rows(lineup, member(part, "ops"),
                     (struct lineup_row){.run = i, .module = text_of(part, "module")});
        /* Only some steps are located, and an op's counts are shared out as in those. */
        lineup->runs[i].is_estimate = true;
    }
    sort_rows(lineup);
}

static void tally_add(struct tally *tally, int phase, int dtype, double amount) {
    if (phase >= 0)
        tally->of[phase][dtype] += amount;
    tally->of[ALL_PHASES][dtype] += amount;
}

static void count_row(struct lineup *lineup, const struct lineup_row *row) {
    const char *dtype_key = row->is_kernel ? "kernel_dtype" : "dtype";
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(row->json, "class"));
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, text_of(row->json, dtype_key));
    int phase = vocabulary_find(phase_names, PHASE_COUNT, text_of(row->json, "phase"));
    int basis = lineup->by.basis;
    if (op_class < 0 || dtype < 0)
        return;
    struct op_use *use = &lineup->uses[row->run];
    use->ran = true;
    if (!row->is_kernel) {
        lineup->op_class = op_class;
        tally_add(&use->calls, phase, dtype, number_of(row->json, "calls"));
    }
    if (lineup->runs[row->run].work > 0 && row->is_kernel == (basis == BASIS_GPU_TIME) &&
        basis_includes(basis, op_class, dtype))
        tally_add(&use->work, phase, dtype,
                  number_of(row->json, row->is_kernel ? "time_ns" : basis_names[basis]));
}

bool lineup_next(struct lineup *lineup) {
    const struct lineup_row *rows = (const struct lineup_row *)lineup->rows.data;
    size_t count = lineup->rows.size / sizeof *rows;
    if (lineup->next_row == count)
        return false;
    lineup->op = rows[lineup->next_row].op;
    lineup->module = rows[lineup->next_row].module;
    lineup->op_class = CLASS_OTHER;
    for (size_t i = 0; i < lineup->run_count; i++)
        lineup->uses[i] = (struct op_use){.steps = lineup->runs[i].steps,
                                          .is_estimate = lineup->runs[i].is_estimate};
    while (lineup->next_row < count && strcmp(rows[lineup->next_row].op, lineup->op) == 0 &&
           module_path_compare(rows[lineup->next_row].module, lineup->module) == 0)
        count_row(lineup, &rows[lineup->next_row++]);
    return true;
}

bool lineup_next_repeat(struct lineup *lineup) {
    const struct lineup_row *rows = (const struct lineup_row *)lineup->rows.data;
    size_t next = lineup->next_row;
    return next < lineup->rows.size / sizeof *rows && strcmp(rows[next].op, lineup->op) == 0 &&
           module_path_compare_folded(rows[next].module, lineup->module) == 0 &&
           lineup_next(lineup);
}

struct op_pair lineup_pair(const struct lineup *lineup, size_t a, size_t b) {
    return (struct op_pair){&lineup->uses[a], &lineup->uses[b], lineup->op_class, lineup->by.basis};
}

static double covered_part(const struct lineup *lineup, const double amounts[DTYPE_COUNT]) {
    double covered = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (lineup->by.dtype < 0 ? dtype_is_low_precision(dtype) : dtype == lineup->by.dtype)
            covered += amounts[dtype];
    return covered;
}

double lineup_op_share(const struct lineup *lineup, size_t run) {
    return dtypes_total(lineup->uses[run].work.of[ALL_PHASES]) / lineup->runs[run].work;
}

double lineup_op_covered(const struct lineup *lineup, size_t run) {
    return covered_part(lineup, lineup->uses[run].work.of[ALL_PHASES]) / lineup->runs[run].work;
}

double lineup_delta(const struct lineup *lineup, size_t a, size_t b) {
    return without_rounding_error(lineup->runs[b].covered - lineup->runs[a].covered);
}

cJSON *lineup_add_entry(struct lineup *lineup, const double keys[RANK_KEYS]) {
    struct lineup_entry *entry = buffer_extend(&lineup->entries, sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct lineup_entry){.json = cJSON_CreateObject(), .order = lineup->entries.size};
    for (size_t i = 0; i < RANK_KEYS; i++)
        entry->keys[i] = isnan(keys[i]) ? 0 : keys[i];
    json_add_text(entry->json, "op", lineup->op);
    json_add_text(entry->json, "class", op_class_names[lineup->op_class]);
    return entry->json;
}

cJSON *lineup_describe_use(const struct lineup *lineup, size_t run) {
    const struct op_use *use = &lineup->uses[run];
    const struct lineup_run *whole = &lineup->runs[run];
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
    json_add_share(object, "coverage", covered_part(lineup, mix) / total);
    json_add_share(object, "share", work / whole->work);
    json_add_amount(object, "calls", calls / (lineup->per_step ? whole->steps : whole->calls));
    json_add_amount(object, "work", work / (lineup->per_step ? whole->steps : whole->work));
    return object;
}

void lineup_write_run(const struct lineup *lineup, size_t run, cJSON *parent) {
    json_add_item(parent, "run", cJSON_Duplicate(member(lineup->runs[run].document, "run"), true));
    coverage_write(&lineup->runs[run].coverage, lineup->by, parent);
}

void lineup_write_measure(const struct lineup *lineup, cJSON *parent) {
    json_add_text(parent, "basis", lineup->by.basis < 0 ? NULL : basis_names[lineup->by.basis]);
    json_add_text(parent, "dtype", lineup->by.dtype < 0 ? NULL : dtype_names[lineup->by.dtype]);
    json_add_text(parent, "unit", lineup->per_step ? "per_step" : "share");
}

static int compare_entries(const void *left, const void *right) {
    const struct lineup_entry *a = left, *b = right;
    for (size_t i = 0; i < RANK_KEYS; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] > b->keys[i] ? -1 : 1;
    return ORDER_OF(a->order, b->order);
}

int lineup_end(struct lineup *lineup, cJSON *ops, struct error *error) {
    struct lineup_entry *entries = (struct lineup_entry *)lineup->entries.data;
    size_t count = lineup->entries.size / sizeof *entries;
    if (count)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        json_add_item(ops, NULL, entries[i].json);
    bool failed = lineup->rows.failed || lineup->entries.failed;
    buffer_free(&lineup->rows);
    buffer_free(&lineup->entries);
    return failed ? fail(error, ENOMEM, "out of memory") : 0;
}
