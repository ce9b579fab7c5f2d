#include "client/report/module_report.h"

#include <errno.h>

#include "client/report/run_report.h"
#include "common/run/module_path.h"
#include "common/run/module_tree.h"
#include "common/run/number_text.h"

/* NOLINTBEGIN(misc-no-recursion): MODULE_DEPTH_MAX bounds it */

struct printer {
    struct table table;
    struct run_view view;
    struct measure_by by;
    struct coverage whole; /* the run's */
};

static int check_modules(const struct run *run, struct error *error) {
    if (!run_names_modules(run))
        return fail(error, ENOENT, "%s has no modules: %s", label_run(run).text,
                    run->facts.kind == RUN_LIVE ? "none of its ops was seen inside one"
                                                : "only a job under 'ampprof run' has them");
    const struct coverage work = run_work(run);
    if (run->coverage.basis == BASIS_GPU_TIME && coverage_default_basis(&work) != BASIS_GPU_TIME)
        return fail(error, ENOENT,
                    "GPU time is not kept by module: use flops, bytes, calls or time");
    return 0;
}

static void add_name(struct table *table, const struct module_node *node, size_t depth) {
    struct buffer name = {0};
    if (table->format == FORMAT_TABLE)
        buffer_printf(&name, "%*s", 2 * (int)depth, "");
    if (node->name)
        module_write_path(&name, node, table->format != FORMAT_TABLE);
    else if (table->format != FORMAT_CSV) /* where the depth tells the two apart */
        buffer_append_text(&name, node->parent ? NO_MODULE : "(the whole run)");
    if (node->layers > 1)
        buffer_printf(&name, " \u00d7%zu (%s)", node->layers, buffer_text(&node->indexes));
    table_add_buffer(table, &name);
}

static void add_dtypes(struct printer *printer, const struct coverage *coverage, int basis) {
    struct buffer text = {0};
    label_write_shares(&text, coverage_measure(coverage, printer->by).of[basis],
                       table_share_labeler(printer->table.format));
    if (text.size && printer->table.format != FORMAT_CSV && basis != printer->by.basis)
        buffer_printf(&text, " of %s", label_basis(basis));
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

static void add_share(struct printer *printer, const struct coverage *coverage, enum basis basis) {
    double whole = coverage_total(&printer->whole, basis);
    double share = whole > 0 ? coverage_total(coverage, basis) / whole : (double)NAN;
    table_add_amount(&printer->table, share, label_percent);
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
    for (enum basis shown = BASIS_FLOPS; shown <= BASIS_CALLS; shown++)
        add_share(printer, &node->coverage, shown);
    if (table->format != FORMAT_CSV)
        add_share(printer, &node->coverage, BASIS_TIME);
    enum basis basis = module_dtypes_basis(node, printer->by.basis);
    add_dtypes(printer, &node->coverage, basis);
    add_reasons(table, is_last_level ? reasons_within(node) : node->reasons);
    if (table->format == FORMAT_CSV) {
        table_add_number(table, coverage_share(&node->coverage, printer->by), NULL);
        table_add_number(table, (double)depth, NULL);
        table_add(table, coverage_total(&node->coverage, basis) > 0 ? basis_names[basis] : NULL);
        add_share(printer, &node->coverage, BASIS_TIME);
    }
    for (const struct module_node *child = node->first_child; child && !is_last_level;
         child = child->next)
        add_module(printer, child, depth + 1);
}

int module_report_print(const struct run *run, struct run_view view, struct error *error) {
    static const struct column for_people[] = {
        {"module", false}, {"of FLOPs", true}, {"of bytes", true},  {"of calls", true},
        {"of time", true}, {"dtypes", false},  {"findings", false}, {0}};
    static const struct column for_programs[] = {{"module", false},
                                                 {"flops_share", true},
                                                 {"bytes_share", true},
                                                 {"calls_share", true},
                                                 {"dtypes", false},
                                                 {"findings", false},
                                                 {"coverage", true},
                                                 {"depth", true},
                                                 {"dtypes_basis", false},
                                                 {"time_share", true},
                                                 {0}};
    int result = check_modules(run, error);
    if (result)
        return result;
    bool is_csv = view.format == FORMAT_CSV;
    struct module_node *root = module_tree_build(run);
    if (!root || (!is_csv && !module_tree_fold(root))) {
        module_tree_free(root);
        return fail(error, ENOMEM, "out of memory");
    }
    struct printer printer = {
        {is_csv ? for_programs : for_people, view.format, .is_sampled = run->facts.is_sampled},
        view,
        {run->coverage.basis, run->coverage.dtype},
        run_work(run)};
    if (printer.by.basis == BASIS_GPU_TIME)
        printer.by.basis = coverage_shared_basis(BASIS_FLOPS, coverage_op_basis(&printer.whole));
    add_module(&printer, root, 0);
    run_report_print_top(run, view);
    print_paragraph(view.format, "");
    table_print(&printer.table);
    module_tree_free(root);
    return 0;
}

/* NOLINTEND(misc-no-recursion) */
