#include "client/run_report.h"

#include <stdio.h>
#include <string.h>

#include "client/display.h"
#include "client/gpu_report.h"
#include "client/summary.h"
#include "common/document/read.h"
#include "common/vocabulary.h"

static void print_line(void *format, const char *line) {
    print_paragraph(*(const enum format *)format, line);
}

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

    if (strcmp(text_or(run, "kind", ""), "static") == 0)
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

static void add_ops(struct table *table, const cJSON *part, const char *block,
                    bool low_precision_only) {
    static const char *const labels[] = {"op", "class", "dtype", "phase", "device"};
    const char *basis = text_of(member(part, "coverage"), "basis");
    double total = summary_total_work(part, basis);
    const cJSON *op;
    cJSON_ArrayForEach(op, member(part, "ops")) {
        if (low_precision_only && !run_row_is_low_precision(op))
            continue;
        if (block)
            table_add(table, block);
        for (size_t i = 0; i < COUNT_OF(labels); i++)
            table_add(table, text_of(op, labels[i]));
        run_report_add_amount(table, op, "calls", label_count);
        run_report_add_amount(table, op, "flops", label_flops);
        run_report_add_amount(table, op, "bytes", label_bytes);
        double share = summary_work_of(part, op, basis) / total;
        table_add_number(table, share, label_percent(share).text);
    }
}

static void print_ops(const cJSON *document, enum format format, bool low_precision_only) {
    static const struct column columns[] = {{"block", false},
                                            {"op", false},
                                            {"class", false},
                                            {"dtype", false},
                                            {"phase", false},
                                            {"device", false},
                                            {"calls", true},
                                            {"flops", true},
                                            {"bytes", true},
                                            {"share", true},
                                            {0}};
    const cJSON *blocks = member(document, "blocks"), *block;
    struct table table = {.columns = blocks ? columns : columns + 1, .format = format};
    cJSON_ArrayForEach(block, blocks)
        add_ops(&table, block, label_count(number_of(block, "block")).text, low_precision_only);
    add_ops(&table, document, blocks ? "all" : NULL, low_precision_only);
    if (table.cell_count || format == FORMAT_CSV)
        table_print(&table);
    else
        print_paragraph(format, "no op is in low precision");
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
    static const struct column columns[] = {
        {"rank", true}, {"host", false}, {"coverage", true}, {"basis", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *rank;
    cJSON_ArrayForEach(rank, member(document, "by_rank")) {
        run_report_add_amount(&table, rank, "rank", label_count);
        table_add(&table, text_of(rank, "host"));
        run_report_add_amount(&table, member(rank, "coverage"), "low_precision", label_percent);
        table_add(&table, text_of(member(rank, "coverage"), "basis"));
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

static void print(const cJSON *document, enum format format, bool low_precision_only) {
    if (format == FORMAT_CSV) {
        print_ops(document, format, low_precision_only);
        return;
    }
    print_heading(member(document, "run"), format);
    putchar('\n');
    summary_lines(document, print_line, &format);
    if (has_section(document, "ops", 1))
        print_ops(document, format, low_precision_only);
    if (has_section(document, "casts", 1))
        run_report_print_casts(document, format);
    if (has_section(document, "by_rank", 2))
        print_ranks(document, format);
    gpu_report_print(document, format);
}

void run_report_print(const cJSON *document, enum format format) {
    print(document, format, false);
}

void run_report_print_low_precision(const cJSON *document, enum format format) {
    print(document, format, true);
}
