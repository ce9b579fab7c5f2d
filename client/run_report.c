#include "client/run_report.h"

#include <stdio.h>
#include <string.h>

#include "client/display.h"
#include "client/gpu_report.h"
#include "client/shares.h"
#include "client/summary.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"
#include "common/vocabulary.h"

static void print_and_clear(enum format format, struct buffer *line) {
    if (line->size)
        print_paragraph(format, buffer_text(line));
    buffer_clear(line);
}

static void print_heading(const cJSON *run, enum format format) {
    struct buffer line = {0};
    const char *version = text_of(run, "version"), *name = text_of(run, "name");
    buffer_printf(&line, "run %s: %s%s%s", text_or(run, "id", "?"), text_or(run, "model", "?"),
                  version ? "@" : "", version ? version : "");
    if (name)
        buffer_printf(&line, " (%s)", name);
    buffer_printf(&line, ", %s", text_or(run, "status", "?"));
    if (number_of(run, "signal") > 0)
        buffer_printf(&line, " by signal %.0f", number_of(run, "signal"));
    else if (number_of(run, "exit_code") > 0)
        buffer_printf(&line, " with status %.0f", number_of(run, "exit_code"));
    buffer_printf(&line, ", started %s", label_time(text_of(run, "started")).text);
    if (text_of(run, "host"))
        buffer_printf(&line, " on %s", text_of(run, "host"));
    print_and_clear(format, &line);

    if (text_is(run, "kind", "static"))
        buffer_append_text(&line, "static: nothing ran; each op of a saved program counts once");
    print_and_clear(format, &line);

    if (text_of(run, "command"))
        buffer_printf(&line, "command: %s", text_of(run, "command"));
    print_and_clear(format, &line);

    const cJSON *git = member(run, "git"), *tag;
    if (text_of(git, "commit"))
        buffer_printf(&line, "git: %.12s on %s%s", text_of(git, "commit"),
                      text_or(git, "branch", "no branch"),
                      cJSON_IsTrue(member(git, "dirty")) ? ", with uncommitted changes" : "");
    print_and_clear(format, &line);

    cJSON_ArrayForEach(tag, member(run, "tags"))
        buffer_printf(&line, "%s%s=%s", line.size ? ", " : "tags: ", tag->string, tag->valuestring);
    print_and_clear(format, &line);
    buffer_free(&line);
}

void run_report_add_amount(struct table *table, const cJSON *row, const char *key,
                           struct label (*label)(double)) {
    table_add_number(table, number_of(row, key), label(number_of(row, key)).text);
}

static bool share_text(const cJSON *a, const cJSON *b, const char *key) {
    return strcmp(text_or(a, key, ""), text_or(b, key, "")) == 0;
}

/* As "policy", or with several, each with its share of the op's calls. */
static void add_reasons(struct table *table, const cJSON *reasons, const cJSON *op) {
    double calls[REASON_COUNT] = {0}, total = 0;
    const cJSON *row;
    cJSON_ArrayForEach(row, reasons) {
        if (!share_text(row, op, "op") || !share_text(row, op, "dtype") ||
            !share_text(row, op, "phase"))
            continue;
        int reason = vocabulary_find(reason_names, REASON_COUNT, text_of(row, "reason"));
        calls[reason > REASON_NONE ? reason : REASON_UNKNOWN] += number_of(row, "calls");
        total += number_of(row, "calls");
    }
    struct buffer text = {0};
    for (int reason = 0; reason < REASON_COUNT; reason++) {
        if (calls[reason] > 0)
            buffer_printf(&text, "%s%s", text.size ? ", " : "", reason_names[reason]);
        if (calls[reason] > 0 && calls[reason] < total)
            buffer_printf(&text, " %s", label_percent(calls[reason] / total).text);
    }
    table_add_buffer(table, &text);
}

struct op_table {
    struct table table;
    bool low_precision_only;
    const cJSON *reasons; /* NULL for no such column */
};

/* `part_name` is NULL if the table has no column for it. */
static void add_ops(struct op_table *ops, const cJSON *part, const char *part_name) {
    static const char *const labels[] = {"op", "class", "dtype", "phase", "device"};
    struct table *table = &ops->table;
    const char *basis = text_of(member(part, "coverage"), "basis");
    double total = shares_total_work(part, basis);
    const cJSON *op;
    cJSON_ArrayForEach(op, member(part, "ops")) {
        if (ops->low_precision_only && !run_row_is_low_precision(op))
            continue;
        if (part_name)
            table_add(table, part_name);
        for (size_t i = 0; i < COUNT_OF(labels); i++)
            table_add(table, text_of(op, labels[i]));
        run_report_add_amount(table, op, "calls", label_count);
        run_report_add_amount(table, op, "flops", label_flops);
        run_report_add_amount(table, op, "bytes", label_bytes);
        double share = shares_work_of(part, op, basis) / total;
        table_add_number(table, share, label_percent(share).text);
        if (ops->reasons)
            add_reasons(table, ops->reasons, op);
    }
}

static void print_ops(const cJSON *document, struct run_view view) {
    bool by_rank = view.by == GROUP_BY_RANK;
    const char *part_key = by_rank ? "rank" : "block";
    const cJSON *parts = member(document, by_rank ? "by_rank" : "blocks"), *part;
    const cJSON *reasons = member(document, "reasons");
    if (parts || view.low_precision_only || !cJSON_GetArrayItem(reasons, 0))
        reasons = NULL;
    const struct column columns[] = {{part_key, false},
                                     {"op", false},
                                     {"class", false},
                                     {"dtype", false},
                                     {"phase", false},
                                     {"device", false},
                                     {"calls", true},
                                     {"flops", true},
                                     {"bytes", true},
                                     {"share", true},
                                     {reasons ? "reasons" : NULL, false},
                                     {0}};
    struct op_table ops = {
        {parts ? columns : columns + 1, view.format, .is_sampled = run_is_sampled(document)},
        view.low_precision_only,
        reasons};
    cJSON_ArrayForEach(part, parts)
        add_ops(&ops, part, label_count(number_of(part, part_key)).text);
    if (!by_rank)
        add_ops(&ops, document, parts ? "all" : NULL);
    if (ops.table.cell_count || view.format == FORMAT_CSV)
        table_print(&ops.table);
    else
        print_paragraph(view.format, "no op is in low precision");
}

void run_report_print_casts(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"cast from", false}, {"to", false}, {"calls", true}, {"bytes", true}, {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *cast;
    cJSON_ArrayForEach(cast, member(document, "casts")) {
        table_add(&table, text_of(cast, "from"));
        table_add(&table, text_of(cast, "to"));
        run_report_add_amount(&table, cast, "calls", label_count);
        run_report_add_amount(&table, cast, "bytes", label_bytes);
    }
    table_print(&table);
}

static void print_ranks(const cJSON *document, enum format format) {
    const cJSON *odd = cJSON_GetArrayItem(member(document, "differing_ranks"), 0);
    bool any_differs = odd;
    const struct column columns[] = {{"rank", true},
                                     {"host", false},
                                     {"coverage", true},
                                     {"basis", false},
                                     {odd ? "precision" : NULL, false},
                                     {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *rank;
    cJSON_ArrayForEach(rank, member(document, "by_rank")) {
        run_report_add_amount(&table, rank, "rank", label_count);
        table_add(&table, text_of(rank, "host"));
        run_report_add_amount(&table, member(rank, "coverage"), "low_precision", label_percent);
        table_add(&table, text_of(member(rank, "coverage"), "basis"));
        /* Both lists are in the order of the ranks. */
        bool differs = number_of(odd, "rank") == number_of(rank, "rank");
        if (any_differs)
            table_add(&table, differs ? "differs" : NULL);
        odd = odd && differs ? odd->next : odd;
    }
    table_print(&table);
}

bool run_row_is_low_precision(const cJSON *row) {
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, text_of(row, "dtype"));
    return dtype >= 0 && dtype_is_low_precision(dtype);
}

/* Starts a section, if the document has enough rows for one. */
static bool has_section(const cJSON *document, const char *key, int fewest_rows) {
    bool has_rows = cJSON_GetArraySize(member(document, key)) >= fewest_rows;
    if (has_rows)
        putchar('\n');
    return has_rows;
}

void run_report_print_top(const cJSON *document, enum format format) {
    if (format == FORMAT_CSV)
        return;
    print_heading(member(document, "run"), format);
    putchar('\n');
    summary_print(document, format);
}

void run_report_print_view(const cJSON *document, struct run_view view) {
    enum format format = view.format;
    if (format == FORMAT_CSV) {
        print_ops(document, view);
        return;
    }
    run_report_print_top(document, format);
    if (has_section(document, "ops", 1))
        print_ops(document, view);
    if (has_section(document, "casts", 1))
        run_report_print_casts(document, format);
    if (has_section(document, "by_rank", view.by == GROUP_BY_RANK ? 1 : 2))
        print_ranks(document, format);
    gpu_report_print(document, format);
}

void run_report_print(const cJSON *document, enum format format) {
    run_report_print_view(document, (struct run_view){.format = format});
}
