#include "client/run_report.h"

#include <stdio.h>

#include "client/display.h"
#include "client/gpu_report.h"
#include "client/summary.h"
#include "common/document/read.h"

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
    buffer_printf(&line, ", started %s on %s", label_time(text_of(run, "started")).text,
                  text_or(run, "host", "?"));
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

static void add_amount(struct table *table, const cJSON *row, const char *key,
                       struct label (*label)(double)) {
    table_add_number(table, number_of(row, key), label(number_of(row, key)).text);
}

static void print_ops(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"op", false},   {"class", false}, {"dtype", false}, {"phase", false}, {"device", false},
        {"calls", true}, {"flops", true},  {"bytes", true},  {"share", true},  {0}};
    const char *basis = text_of(member(document, "coverage"), "basis");
    double total = summary_total_work(document, basis);
    struct table table = {.columns = columns, .format = format};
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops")) {
        for (const struct column *column = columns; !column->is_number; column++)
            table_add(&table, text_of(op, column->title));
        add_amount(&table, op, "calls", label_count);
        add_amount(&table, op, "flops", label_flops);
        add_amount(&table, op, "bytes", label_bytes);
        double share = summary_op_work(op, basis) / total;
        table_add_number(&table, share, label_percent(share).text);
    }
    table_print(&table);
}

static void print_casts(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"cast from", false}, {"to", false}, {"calls", true}, {"bytes", true}, {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *cast;
    cJSON_ArrayForEach(cast, member(document, "casts")) {
        table_add(&table, text_of(cast, "from"));
        table_add(&table, text_of(cast, "to"));
        add_amount(&table, cast, "calls", label_count);
        add_amount(&table, cast, "bytes", label_bytes);
    }
    table_print(&table);
}

static void print_ranks(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"rank", true}, {"host", false}, {"coverage", true}, {"basis", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *rank;
    cJSON_ArrayForEach(rank, member(document, "by_rank")) {
        add_amount(&table, rank, "rank", label_count);
        table_add(&table, text_of(rank, "host"));
        add_amount(&table, member(rank, "coverage"), "low_precision", label_percent);
        table_add(&table, text_of(member(rank, "coverage"), "basis"));
    }
    table_print(&table);
}

void run_report_print(const cJSON *document, enum format format) {
    static const struct {
        const char *key;
        int fewest_rows;
        void (*print)(const cJSON *, enum format);
    } sections[] = {{"ops", 1, print_ops}, {"casts", 1, print_casts}, {"by_rank", 2, print_ranks}};
    if (format == FORMAT_CSV) {
        print_ops(document, format);
        return;
    }
    print_heading(member(document, "run"), format);
    putchar('\n');
    summary_lines(document, print_line, &format);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (cJSON_GetArraySize(member(document, sections[i].key)) >= sections[i].fewest_rows) {
            putchar('\n');
            sections[i].print(document, format);
        }
    }
    gpu_report_print(document, format);
}
