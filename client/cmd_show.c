/* ampprof show: one run. */
#include <stdio.h>

#include "client/display.h"
#include "client/document.h"
#include "client/link.h"
#include "client/report_options.h"
#include "client/summary.h"

extern const struct command show_command;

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

static void print_report(const cJSON *document, enum format format) {
    static const struct {
        const char *key;
        int fewest_rows;
        void (*print)(const cJSON *, enum format);
    } sections[] = {{"ops", 1, print_ops}, {"casts", 1, print_casts}, {"by_rank", 2, print_ranks}};
    print_heading(member(document, "run"), format);
    putchar('\n');
    summary_lines(document, print_line, &format);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (cJSON_GetArraySize(member(document, sections[i].key)) >= sections[i].fewest_rows) {
            putchar('\n');
            sections[i].print(document, format);
        }
    }
}

static int show(int argc, char **argv) {
    const char *format_name = NULL, *basis = NULL, *dtype = NULL;
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {0}};
    char **operands = command_parse(&show_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&show_command, format_name);
    check_measure(&show_command, basis, dtype);
    check_operand_count(&show_command, operands, 1);

    struct link link;
    struct answer answer = {0};
    struct error error;
    int result = link_init(&link, &error);
    if (!result)
        result = link_ask_for_run(&link, operands[0] ? operands[0] : "latest", basis, dtype,
                                  deadline_in(LINK_TIMEOUT_MS), &answer, &error);
    if (!result && format == FORMAT_JSON)
        puts(answer.json);
    else if (!result && format == FORMAT_CSV)
        print_ops(answer.document, format);
    else if (!result)
        print_report(answer.document, format);
    answer_free(&answer);
    return result ? command_failed(&error) : 0;
}

const struct command show_command = {
    .name = "show",
    .summary = "show one run: its coverage, ops, casts and blind spots",
    .help = "Usage: ampprof show [RUN] [OPTION]...\n\n"
            "Shows one run, even while it trains. RUN is an id or its prefix, MODEL@VERSION for\n"
            "that version's newest run, or 'latest', which is the default.\n\n"
            "Options:\n" FORMAT_HELP MEASURE_HELP "\n"
            "CSV holds the op table alone. An op's share is of the work on the chosen basis.\n\n"
            "Example:\n  ampprof show resnet@v2 --format json\n",
    .run = show,
};
