#include "daemon/routes/run_figures.h"

#include <string.h>

#include "common/json/json.h"
#include "common/run/cost_text.h"
#include "common/run/gpu_time.h"
#include "common/run/module_tree.h"
#include "common/run/op_share.h"
#include "common/run/rank_text.h"
#include "common/run/step_time.h"
#include "common/run/verdict.h"

/* Frees `text`. */
static void add_buffer(cJSON *object, const char *key, struct buffer *text) {
    json_add_text(object, key, text->size ? buffer_text(text) : NULL);
    if (text->failed)
        json_note_failure();
    buffer_free(text);
}

/* Each of `texts` ends with a NUL. */
static void add_texts(cJSON *object, const char *key, const struct buffer *texts) {
    cJSON *items = cJSON_AddArrayToObject(object, key);
    BUFFER_EACH_TEXT(text, *texts)
        json_add_item(items, NULL, cJSON_CreateString(text));
    if (texts->failed)
        json_note_failure();
}

static cJSON *add_row(cJSON *array, const struct type *type, const void *row, double share) {
    cJSON *item = json_append_object(array);
    run_json_write_fields(type, row, item);
    json_add_share(item, "share", share);
    return item;
}

/* The rows of kernels and of reasons both start with the name of their op. */
static int compare_op_names(const void *a, const void *b) {
    return strcmp(or_else(*(const char *const *)a, ""), or_else(*(const char *const *)b, ""));
}

/* Narrows a LIST in that order to one op's rows, so that a large run does not take the square of
 * its size in time. */
static void narrow_to_op(void *list, size_t size, const char *op) {
    struct any_list rows = any_list_at(list);
    char *end = rows.count ? bsearch(&op, rows.items, rows.count, size, compare_op_names) : NULL;
    char *first = end;
    while (first && first > rows.items && !compare_op_names(first - size, &op))
        first -= size;
    while (end && end < rows.items + rows.count * size && !compare_op_names(end, &op))
        end += size;
    memcpy(list, &(struct any_list){first, end ? (size_t)(end - first) / size : 0}, sizeof rows);
}

static void write_ops(struct run *run, cJSON *document) {
    int basis = run->coverage.basis;
    double total = ops_total_work(&run->gpu, run->ops, &run->coverage, basis);
    if (run->reasons.count)
        qsort(run->reasons.items, run->reasons.count, sizeof(struct op_row), compare_op_names);
    if (run->gpu.rows.count)
        qsort(run->gpu.rows.items, run->gpu.rows.count, sizeof(struct gpu_row), compare_op_names);
    cJSON *items = cJSON_CreateArray();
    FOR_EACH(op, run->ops) {
        struct run_gpu gpu = run->gpu;
        op_list reasons = run->reasons;
        narrow_to_op(&gpu.rows, sizeof(struct gpu_row), op->op);
        narrow_to_op(&reasons, sizeof(struct op_row), op->op);
        cJSON *item = add_row(items, &ops_type, op, op_work_on(&gpu, op, basis) / total);
        json_add_amount(item, "gpu_time_ns", gpu_time_of(&gpu, op, ALL_KERNELS));
        double shares[REASON_COUNT];
        op_reason_shares(reasons, op, shares);
        cJSON *named = cJSON_AddObjectToObject(item, "reasons");
        for (int reason = 0; reason < REASON_COUNT; reason++)
            if (shares[reason] > 0)
                json_add_share(named, reason_names[reason], shares[reason]);
    }
    json_set_item(document, "ops", items);
}

static void write_gpu(const struct run *run, cJSON *object) {
    const struct run_gpu *gpu = &run->gpu;
    double computing = gpu_time_of(gpu, NULL, COMPUTING_KERNELS);
    json_add_share(object, "communication",
                   1 - fmax(computing, 0) / gpu_time_of(gpu, NULL, ALL_KERNELS));
    json_add_share(object, "tensor_core_unknown",
                   gpu_time_of(gpu, NULL, TENSOR_CORE_UNKNOWN) / computing);
    cJSON *rows = cJSON_CreateArray(), *missed = cJSON_AddArrayToObject(object, "missed");
    FOR_EACH(row, gpu->rows)
        add_row(rows, &gpu_rows_type, row, gpu_row_share(row, computing));
    json_set_item(object, "rows", rows);

    struct ranking ranking = gpu_rank_rows(run, BY_MISSED_TIME);
    for (size_t i = 0; i < ranking.count && ranking.rows[i].op_missed_time > 0;
         i = gpu_end_of_op(ranking, i)) {
        const struct ranked_row *worst = &ranking.rows[i];
        cJSON *item =
            add_row(missed, &gpu_rows_type, worst->row, worst->op_missed_time / computing);
        json_add_amount(item, "missed_ns", worst->op_missed_time);
    }
    if (!ranking.rows)
        json_note_failure();
    free(ranking.rows);
}

/* NOLINTNEXTLINE(misc-no-recursion): MODULE_DEPTH_MAX bounds it */
static void write_modules(struct module_node *parent, enum basis basis, double total,
                          cJSON *object) {
    cJSON *items = cJSON_AddArrayToObject(object, "children");
    for (struct module_node *node = parent->first_child; node; node = node->next) {
        cJSON *item = json_append_object(items);
        add_texts(item, "members", &node->paths);
        for (int is_whole = 0; is_whole < 2; is_whole++) {
            struct buffer name = {0};
            if (node->name)
                module_write_path(&name, node, is_whole);
            add_buffer(item, is_whole ? "path" : "name", &name);
        }
        json_add_count(item, "layers", (int64_t)node->layers);
        add_buffer(item, "indexes", &node->indexes);
        double work = coverage_total(&node->coverage, basis);
        json_add_amount(item, "work", work);
        json_add_share(item, "share", work > 0 && total > 0 ? work / total : (double)NAN);
        const struct coverage_shares shares = coverage_measure(
            &node->coverage, (struct measure_by){module_dtypes_basis(node, basis), -1});
        run_json_add(item, "coverage", &coverage_type, &shares);
        cJSON *reasons = cJSON_AddArrayToObject(item, "reasons");
        for (int reason = 0; reason < REASON_COUNT; reason++)
            if (node->reasons >> reason & 1)
                json_add_item(reasons, NULL, cJSON_CreateString(reason_names[reason]));
        cJSON *ops = cJSON_AddArrayToObject(item, "ops");
        const op_list own = module_own_ops(node);
        FOR_EACH(op, own)
            add_row(ops, &ops_type, op, total > 0 ? op_row_work(op, basis) / total : (double)NAN);
        write_modules(node, basis, total, item);
    }
}

static void write_tree(const struct run *run, bool folds_layers, cJSON *tree) {
    const struct coverage whole = run_work(run);
    int basis = run->coverage.basis;
    /* GPU time is not kept by module. */
    if (basis < 0 || basis == BASIS_GPU_TIME || !coverage_has_basis(&run->coverage, basis))
        basis = coverage_shared_basis(BASIS_FLOPS, coverage_op_basis(&whole));
    json_add_text(tree, "basis", basis_names[basis]);
    struct module_node *root = module_tree_build(run);
    if (root && (!folds_layers || module_tree_fold(root)))
        write_modules(root, basis, coverage_total(&whole, basis), tree);
    else
        json_note_failure();
    module_tree_free(root);
}

static void write_costs(const struct run *run, cJSON *document) {
    struct buffer text = {0};
    cJSON *finding = cJSON_GetArrayItem(cJSON_GetObjectItemCaseSensitive(document, "findings"), 0);
    for (size_t i = 0; finding && i < run->findings.count; finding = finding->next, i++) {
        cost_write_finding(&text, &run->findings.items[i]);
        add_buffer(finding, "cost", &text);
    }
    cost_write_doubt(&text, run);
    add_buffer(document, "speed_doubt", &text);
    json_add_share(document, "step_seconds", run_step_time(run).usual);
}

void run_figures_write(struct run *run, bool folds_layers, cJSON *document) {
    run_json_write(run, run->members & ~(unsigned)WITH_MODULES, document);
    struct buffer headline = {0}, assurance = {0};
    verdict_write_with_findings(&headline, run);
    add_buffer(document, "headline", &headline);
    if (run_is_located(run) && run_has_low_precision(run))
        verdict_write_assurance(&assurance, run);
    add_buffer(document, "assurance", &assurance);
    SCOPED(buffer) remarks = {0};
    rank_write_remarks(&remarks, run);
    add_texts(document, "rank_remarks", &remarks);
    write_costs(run, document);
    if (run->gpu.is_known)
        write_gpu(run, cJSON_GetObjectItemCaseSensitive(document, "gpu"));
    write_ops(run, document);
    if (run_names_modules(run))
        write_tree(run, folds_layers, cJSON_AddObjectToObject(document, "module_tree"));
    else
        cJSON_AddNullToObject(document, "module_tree");
}
