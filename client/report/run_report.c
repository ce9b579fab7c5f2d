#include "client/report/run_report.h"

#include <stdio.h>

#include "client/report/gpu_report.h"
#include "client/report/largest_work.h"
#include "client/report/shares.h"
#include "client/report/summary.h"
#include "common/run/op_share.h"

static void print_heading(const struct run_facts *run, enum format format) {
    struct buffer line = {0};
    buffer_printf(&line, "run %s: %s%s%s", run->id, or_else(run->model, "?"),
                  run->version ? "@" : "", or_else(run->version, ""));
    if (run->name)
        buffer_printf(&line, " (%s)", run->name);
    buffer_printf(&line, ", %s", run_status_names[run->status]);
    if (run->signal > 0)
        buffer_printf(&line, " by signal %lld", (long long)run->signal);
    else if (run->exit_code > 0)
        buffer_printf(&line, " with status %lld", (long long)run->exit_code);
    buffer_printf(&line, ", started %s", label_time(run->started_ms).text);
    if (run->host)
        buffer_printf(&line, " on %s", run->host);
    print_and_clear(format, &line);

    if (run->kind == RUN_STATIC)
        print_paragraph(format, "static: nothing ran; each op of a saved program counts once");
    if (run->command)
        print_styled(format, LINE_PLAIN, "command: %s", run->command);
    if (run->git.commit)
        print_styled(format, LINE_PLAIN, "git: %.12s on %s%s", run->git.commit,
                     or_else(run->git.branch, "no branch"),
                     run->git.is_dirty > 0 ? ", with uncommitted changes" : "");

    FOR_EACH(tag, run->tags)
        buffer_printf(&line, "%s%s=%s", line.size ? ", " : "tags: ", tag->key, tag->value);
    print_and_clear(format, &line);
    buffer_free(&line);
}

struct op_table {
    struct table table;
    bool low_precision_only, has_times;
    op_list reasons; /* empty for no such column */
};

/* `name` is NULL if the table has no column for it. `gpu` has the kernels of these ops. */
static void add_ops(struct op_table *ops, const char *name, op_list rows,
                    const struct coverage_shares *coverage, const struct run_gpu *gpu) {
    struct table *table = &ops->table;
    double total = ops_total_work(gpu, rows, coverage, coverage->basis);
    FOR_EACH(op, rows) {
        if (ops->low_precision_only && !dtype_is_low_precision(op->dtype))
            continue;
        if (name)
            table_add(table, name);
        table_add(table, op->op);
        table_add(table, op_class_names[op->op_class]);
        table_add(table, dtype_names[op->dtype]);
        table_add(table, phase_names[op->phase]);
        table_add(table, op->device);
        table_add_count(table, op->calls);
        table_add_amount(table, op->flops, label_flops);
        table_add_amount(table, op->bytes, label_bytes);
        table_add_amount(table, op_work_on(gpu, op, coverage->basis) / total, label_percent);
        if (ops->reasons.count)
            shares_add_reasons(table, ops->reasons, op);
        if (ops->has_times)
            table_add_amount(table, op->time_ns, label_duration);
    }
}

static void print_ops(const struct run *run, struct run_view view) {
    bool by_rank = view.by == GROUP_BY_RANK, has_sections = by_rank || run->members & WITH_BLOCKS;
    const op_list reasons = has_sections || view.low_precision_only ? (op_list){0} : run->reasons;
    bool has_times = false;
    FOR_EACH(op, run->ops)
        has_times |= !isnan(op->time_ns);
    const struct column time = {!has_times                  ? NULL
                                : view.format == FORMAT_CSV ? "time_ns"
                                                            : "time",
                                true};
    const struct column columns[] = {{by_rank ? "rank" : "block", false},
                                     {"op", false},
                                     {"class", false},
                                     {"dtype", false},
                                     {"phase", false},
                                     {"device", false},
                                     {"calls", true},
                                     {"flops", true},
                                     {"bytes", true},
                                     {"share", true},
                                     reasons.count ? (struct column){"reasons", false} : time,
                                     reasons.count ? time : (struct column){0},
                                     {0}};
    struct op_table ops = {
        {has_sections ? columns : columns + 1, view.format, .is_sampled = run->facts.is_sampled},
        view.low_precision_only,
        has_times,
        reasons};
    FOR_EACH(section, *(by_rank ? &run->ranks : &run->blocks))
        add_ops(&ops, label_count((double)section->number).text, section->ops, &section->coverage,
                &(struct run_gpu){0});
    if (!by_rank)
        add_ops(&ops, has_sections ? "all" : NULL, run->ops, &run->coverage, &run->gpu);
    if (ops.table.cell_count || view.format == FORMAT_CSV)
        table_print(&ops.table);
    else
        print_paragraph(view.format, "no op is in low precision");
}

void run_report_print_casts(op_list casts, enum format format) {
    static const struct column columns[] = {
        {"cast from", false}, {"to", false}, {"calls", true}, {"bytes", true}, {0}};
    struct table table = {.columns = columns, .format = format};
    FOR_EACH(cast, casts) {
        table_add(&table, dtype_names[cast->dtype]);
        table_add(&table, dtype_names[cast->to_dtype]);
        table_add_count(&table, cast->calls);
        table_add_amount(&table, cast->bytes, label_bytes);
    }
    table_print(&table);
}

static void print_ranks(const struct run *run, enum format format) {
    size_t odd_count = run->differing_ranks.count, next_odd = 0;
    const struct column columns[] = {{"rank", true},
                                     {"host", false},
                                     {"coverage", true},
                                     {"basis", false},
                                     {odd_count ? "precision" : NULL, false},
                                     {0}};
    struct table table = {.columns = columns, .format = format};
    FOR_EACH(rank, run->ranks) {
        table_add_count(&table, rank->number);
        table_add(&table, rank->name);
        table_add_amount(&table, rank->coverage.covered, label_percent);
        table_add(&table, word_name(basis_names, rank->coverage.basis));
        /* Both lists are in the order of the ranks. */
        bool differs =
            next_odd < odd_count && run->differing_ranks.items[next_odd].rank == rank->number;
        if (odd_count)
            table_add(&table, differs ? "differs" : NULL);
        next_odd += differs;
    }
    table_print(&table);
}

static bool start_section(bool is_wanted) {
    if (is_wanted)
        putchar('\n');
    return is_wanted;
}

void run_report_print_top(const struct run *run, struct run_view view) {
    if (view.format == FORMAT_CSV)
        return;
    print_heading(&run->facts, view.format);
    putchar('\n');
    summary_print(run, view.format, view.is_short);
}

void run_report_print(const struct run *run, struct run_view view) {
    enum format format = view.format;
    if (format == FORMAT_CSV) {
        print_ops(run, view);
        return;
    }
    run_report_print_top(run, view);
    if (view.is_short) {
        largest_work_print(run, format);
        return;
    }
    if (start_section(run->ops.count))
        print_ops(run, view);
    if (start_section(run->casts.count))
        run_report_print_casts(run->casts, format);
    if (start_section(run->ranks.count > (view.by == GROUP_BY_RANK ? 0 : 1)))
        print_ranks(run, format);
    gpu_report_print(run, format);
}
