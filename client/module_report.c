#include "client/module_report.h"

#include <errno.h>

#include "client/module_tree.h"
#include "client/run_report.h"
#include "client/shares.h"
#include "common/document/label.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

/* NOLINTBEGIN(misc-no-recursion): MODULE_DEPTH_MAX bounds it */

static const enum basis shown_bases[] = {BASIS_FLOPS, BASIS_BYTES, BASIS_CALLS};

struct printer {
    struct table table;
    struct run_view view;
    struct measure_by by;
    struct coverage whole; /* the run's */
};

static struct measure_by measure_of(const cJSON *document) {
    const cJSON *coverage = member(document, "coverage");
    return (struct measure_by){
        vocabulary_find(basis_names, BASIS_COUNT, text_of(coverage, "basis")),
        vocabulary_find(dtype_names, DTYPE_COUNT, text_of(coverage, "dtype"))};
}

int module_report_check(const cJSON *document, struct error *error) {
    const cJSON *run = member(document, "run");
    bool is_live = text_is(run, "kind", "live");
    if (!run_names_modules(document))
        return fail(error, ENOENT, "%s has no modules: %s", label_run(run).text,
                    is_live ? "none of its ops was seen inside one"
                            : "only a job under 'ampprof run' has them");
    if (measure_of(document).basis == BASIS_GPU_TIME)
        return fail(error, ENOENT, "GPU time is not kept by module: use flops, bytes or calls");
    return 0;
}

static void write_path(struct buffer *out, const struct module_node *node, bool is_whole) {
    if (is_whole && node->parent->parent) {
        write_path(out, node->parent, true);
        buffer_append_text(out, ".");
    }
    if (node->layers > 1)
        buffer_append_text(out, "*");
    else
        buffer_append(out, node->name, node->name_length);
}

static void add_name(struct table *table, const struct module_node *node, size_t depth) {
    struct buffer name = {0};
    if (table->format == FORMAT_TABLE)
        buffer_printf(&name, "%*s", 2 * (int)depth, "");
    if (node->name)
        write_path(&name, node, table->format != FORMAT_TABLE);
    else
        buffer_append_text(&name, node->parent ? NO_MODULE : "(the whole run)");
    if (node->layers > 1)
        buffer_printf(&name, " \u00d7%zu (%s)", node->layers, buffer_text(&node->indexes));
    table_add_buffer(table, &name);
}

/* On the run's basis, or for a module with no such work, such as a norm, on the next that it has.
 */
static void add_dtypes(struct printer *printer, const struct coverage *coverage) {
    int basis = printer->by.basis < 0 ? BASIS_CALLS : printer->by.basis;
    while (basis < BASIS_CALLS && coverage_total(coverage, basis) == 0)
        basis++;
    double total = coverage_total(coverage, basis), shares[DTYPE_COUNT];
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        shares[dtype] = total > 0 ? coverage->work[basis][dtype] / total : 0;
    struct buffer text = {0};
    shares_write_mix(&text, shares);
    if (text.size && basis != printer->by.basis)
        buffer_printf(&text, " of %s", label_basis(basis_names[basis]).text);
    table_add_buffer(&printer->table, &text);
}

static uint32_t reasons_within(const struct module_node *node) {
    uint32_t reasons = node->reasons;
    for (const struct module_node *child = node->first_child; child; child = child->next)
        reasons |= reasons_within(child);
    return reasons;
}

static void add_reasons(struct table *table, uint32_t reasons) {
    struct buffer text = {0};
    for (int reason = 0; reason < REASON_COUNT; reason++)
        if (reasons >> reason & 1)
            buffer_printf(&text, "%s%s", text.size ? ", " : "", reason_names[reason]);
    table_add_buffer(table, &text);
}

static void add_shares(struct printer *printer, const struct coverage *coverage) {
    for (size_t i = 0; i < COUNT_OF(shown_bases); i++) {
        double whole = coverage_total(&printer->whole, shown_bases[i]);
        double share = whole > 0 ? coverage_total(coverage, shown_bases[i]) / whole : (double)NAN;
        table_add_number(&printer->table, share, label_percent(share).text);
    }
}

static bool has_low_precision(const struct coverage *coverage) {
    return coverage_share(coverage, (struct measure_by){BASIS_CALLS, -1}) > 0;
}

static void add_module(struct printer *printer, const struct module_node *node, size_t depth) {
    struct table *table = &printer->table;
    if (depth > 0 && printer->view.low_precision_only && !has_low_precision(&node->coverage))
        return;
    bool is_last_level = printer->view.depth && depth == printer->view.depth;
    add_name(table, node, depth);
    add_shares(printer, &node->coverage);
    add_dtypes(printer, &node->coverage);
    add_reasons(table, is_last_level ? reasons_within(node) : node->reasons);
    if (table->format == FORMAT_CSV) {
        table_add_number(table, coverage_share(&node->coverage, printer->by), NULL);
        table_add_number(table, (double)depth, NULL);
    }
    for (const struct module_node *child = node->first_child; child && !is_last_level;
         child = child->next)
        add_module(printer, child, depth + 1);
}

int module_report_print(const cJSON *document, struct run_view view, struct error *error) {
    static const struct column for_people[] = {{"module", false},
                                               {"of FLOPs", true},
                                               {"of bytes", true},
                                               {"of calls", true},
                                               {"dtypes", false},
                                               {"findings", false},
                                               {0}};
    static const struct column for_programs[] = {
        {"module", false},     {"flops_share", true}, {"bytes_share", true},
        {"calls_share", true}, {"dtypes", false},     {"findings", false},
        {"coverage", true},    {"depth", true},       {0}};
    bool is_csv = view.format == FORMAT_CSV;
    struct module_node *root = module_tree_build(document);
    if (!root || (!is_csv && !module_tree_fold(root))) {
        module_tree_free(root);
        return fail(error, ENOMEM, "out of memory");
    }
    struct printer printer = {
        {is_csv ? for_programs : for_people, view.format, .is_sampled = run_is_sampled(document)},
        view,
        .by = measure_of(document)};
    coverage_add_rows(&printer.whole, document);
    add_module(&printer, root, 0);
    run_report_print_top(document, view.format);
    print_paragraph(view.format, "");
    table_print(&printer.table);
    module_tree_free(root);
    return 0;
}

/* NOLINTEND(misc-no-recursion) */
