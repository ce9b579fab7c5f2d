/* ampprof export: a run as a file. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/display.h"
#include "client/output_file.h"
#include "client/report_options.h"
#include "client/run_file.h"
#include "client/run_report.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/text.h"

enum { INDENT = 2 };

extern const struct command export_command;

static void print_compact(const cJSON *item) {
    char *json = cJSON_PrintUnformatted(item);
    fputs(json ? json : "", stdout);
    cJSON_free(json);
}

static bool holds_containers(const cJSON *item) {
    const cJSON *child;
    cJSON_ArrayForEach(child, item)
        if (child->child)
            return true;
    return false;
}

/* Each row of a table takes one line, and so does each other value, so that a change to a committed
 * file shows as the rows that changed. */
static void print_readable(const cJSON *item, int depth, bool is_row) {
    if (!item->child) {
        print_compact(item);
        return;
    }
    bool is_array = cJSON_IsArray(item), is_one_line = is_row && !holds_containers(item);
    putchar(is_array ? '[' : '{');
    for (const cJSON *child = item->child; child; child = child->next) {
        if (!is_one_line)
            printf("\n%*s", (depth + 1) * INDENT, "");
        if (!is_array) {
            print_compact(&(cJSON){.type = cJSON_String, .valuestring = child->string});
            fputs(": ", stdout);
        }
        print_readable(child, depth + 1, is_array);
        fputs(!child->next ? "" : is_one_line ? ", " : ",", stdout);
    }
    if (!is_one_line)
        printf("\n%*s", depth * INDENT, "");
    putchar(is_array ? ']' : '}');
}

static int print_run(const cJSON *document, enum format format, struct error *error) {
    if (format != FORMAT_JSON) {
        run_report_print(document, format);
        return 0;
    }
    print_readable(document, 0, false);
    putchar('\n');
    return json_failed() ? fail(error, ENOMEM, "out of memory") : 0;
}

static int write_run(const cJSON *document, enum format format, const char *path,
                     struct error *error) {
    struct output_file file;
    int result = output_file_open(&file, path, error);
    if (result)
        return result;
    result = print_run(document, format, error);
    if (result)
        output_file_abandon(&file);
    return result ? result : output_file_commit(&file, error);
}

static const char *default_format(const char *path) {
    return text_ends_with(path, ".csv") ? "csv" : text_ends_with(path, ".md") ? "markdown" : "json";
}

static int export(int argc, char **argv) {
    const char *format_name = NULL, *path = "-", *basis = NULL, *dtype = NULL;
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"output", 'o', .value = &path},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {0}};
    char **operands = command_parse(&export_command, argc, argv, options, OPERANDS_MIXED);
    enum format format =
        parse_format(&export_command, format_name ? format_name : default_format(path));
    check_measure(&export_command, basis, dtype);
    check_operand_count(&export_command, operands, 1);
    if (!*path)
        command_usage_error(&export_command, "--output needs the name of a file");

    struct link link = {0};
    struct answer answer;
    struct error error;
    int result =
        run_load_whole(&link, operands[0] ? operands[0] : "latest", basis, dtype, &answer, &error);
    /* It changes as other runs come and go, and the same run must give the same bytes. */
    cJSON_DeleteItemFromObjectCaseSensitive(answer.document, "previous");
    if (!result)
        result = strcmp(path, "-") == 0 ? print_run(answer.document, format, &error)
                                        : write_run(answer.document, format, path, &error);
    if (!result && strcmp(text_or(member(answer.document, "run"), "status", ""), "running") == 0)
        say("the run has not ended, so this is only what it has done so far");
    answer_free(&answer);
    return result ? command_failed(&error) : 0;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a run to a file, to commit as a baseline or to import elsewhere",
    .help =
        "Usage: ampprof export [RUN] [OPTION]...\n\n"
        "Writes a run, by default the latest. As JSON it is whole, with a line for each row:\n"
        "import reads it back, and show, diff and check take its path as a RUN.\n\n" RUN_HELP "\n"
        "Options:\n"
        "  -o, --output FILE\n"
        "                write FILE in place of standard output; a failure leaves it as it was\n"
        "  --format F    json, csv (the op table), markdown or table; by default json, unless\n"
        "                FILE ends in .csv or .md\n" MEASURE_HELP "\n"
        "Example:\n  ampprof export resnet@v2 -o baseline.json\n",
    .run = export,
};
