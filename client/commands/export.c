/* ampprof export: a run as a file. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/base/display.h"
#include "client/base/output_file.h"
#include "client/cli/report_options.h"
#include "client/files/export_damage.h"
#include "client/files/run_file.h"
#include "client/report/run_report.h"
#include "common/base/user_spelling.h"
#include "common/format/output_guard.h"
#include "common/json/json.h"
#include "common/json/json_tree.h"
#include "common/json/read.h"

enum { INDENT = 2 };

extern const struct command export_command;

static void print_compact(const cJSON *item) {
    char *json = cJSON_PrintUnformatted(item);
    fputs(json ? json : "", stdout);
    cJSON_free(json);
}

static bool holds_containers(const cJSON *item) {
    JSON_EACH(child, item)
        if (child->child || json_is_packed(child))
            return true;
    return false;
}

/* Each row of a table takes one line, and so does each other value, so that a change to a committed
 * file shows as the rows that changed. */
static void print_readable(const cJSON *item, int depth, bool is_row) {
    if (json_is_packed(item)) {
        SCOPED_JSON copy = json_unpack(item);
        if (copy)
            print_readable(copy, depth, is_row);
        return;
    }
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

static int print_run(const struct run *run, enum format format, struct error *error) {
    if (format != FORMAT_JSON) {
        run_report_print(run, (struct run_view){.format = format});
        return 0;
    }
    SCOPED_JSON document = run_json_create(run);
    int result =
        document ? run_checksum_add(document, error) : fail(error, ENOMEM, "out of memory");
    if (!result) {
        print_readable(document, 0, false);
        putchar('\n');
    }
    return json_failed() ? fail(error, ENOMEM, "out of memory") : result;
}

static int write_run(const struct run *run, enum format format, const char *path,
                     struct error *error) {
    struct output_file file;
    int result = output_file_open(&file, path, error);
    return result ? result : output_file_close(&file, print_run(run, format, error), error);
}

static const char *default_format(const char *path) {
    if (typed_ends_with(path, ".md") || typed_ends_with(path, ".markdown"))
        return "markdown";
    return typed_ends_with(path, ".csv") ? "csv" : "json";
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
    const struct measure_by by = check_measure(&export_command, basis, dtype);
    check_operand_count(&export_command, operands, 1);
    if (!*path)
        command_usage_error(&export_command, "--output needs the name of a file");

    /* JSON may replace the file: it keeps the whole run, and adds a checksum where there is none.
     */
    if (format != FORMAT_JSON && operands[0] && own_files_are_same(operands[0], path))
        command_usage_error(&export_command, "%s is the run's own file; write to another", path);

    struct link link = {0};
    SCOPED(run) run = {0};
    struct error error;
    int result = run_load(&link, operands[0] ? operands[0] : "latest",
                          format == FORMAT_JSON ? RUN_WHOLE : RUN_WITH_RANKS, by, &run, &error);
    /* The previous run changes as runs come and go, and the same run must give the same bytes. */
    run.members &= ~(unsigned)WITH_PREVIOUS;
    run.previous.is_known = false;
    if (!result)
        result = strcmp(path, "-") == 0 ? print_run(&run, format, &error)
                                        : write_run(&run, format, path, &error);
    if (!result && run.facts.status == RUN_RUNNING)
        say("the run has not ended, so this is only what it has done so far");
    return result ? command_failed(&error) : 0;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a run to a file, to commit as a baseline or to import elsewhere",
    .help =
        "Usage: ampprof export [RUN] [OPTION]...\n\n"
        "Writes a run, by default the latest. As JSON it is whole, with a line for each row:\n"
        "import reads it back, and show, diff and check take its path as a RUN. It has a\n"
        "checksum of its counts, so those commands refuse a damaged copy.\n\n" RUN_HELP "\n"
        "Options:\n"
        "  -o, --output FILE\n"
        "                write FILE in place of standard output; a failure leaves it as it was\n"
        "  --format F    json, csv (the op table), markdown or table; by default json, unless\n"
        "                FILE ends in .csv or .md\n" MEASURE_HELP "\n"
        "Example:\n  ampprof export resnet@v2 -o baseline.json\n",
    .run = export,
};
