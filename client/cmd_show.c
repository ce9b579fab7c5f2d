/* ampprof show: one run. */
#include <errno.h>
#include <stdio.h>

#include "client/report_options.h"
#include "client/run_file.h"
#include "client/run_view.h"
#include "common/document/json.h"

extern const struct command show_command;

static int print(const struct answer *answer, struct run_view view, struct error *error) {
    if (view.format == FORMAT_JSON && !view.low_precision_only) {
        puts(answer->json);
        return 0;
    }
    cJSON *document = json_parse_exact(answer->json);
    int result =
        document ? run_view_print(document, view, error) : fail(error, ENOMEM, "out of memory");
    cJSON_Delete(document);
    return result;
}

static int show(int argc, char **argv) {
    const char *format_name = NULL, *basis = NULL, *dtype = NULL;
    struct run_view view = {0};
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"low-precision", .flag = &view.low_precision_only},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {0}};
    char **operands = command_parse(&show_command, argc, argv, options, OPERANDS_MIXED);
    run_view_set_format(&view, &show_command, format_name);
    check_measure(&show_command, basis, dtype);
    check_operand_count(&show_command, operands, 1);

    struct link link = {0};
    struct answer answer;
    struct error error;
    int result =
        run_load(&link, operands[0] ? operands[0] : "latest", basis, dtype, &answer, &error);
    if (!result)
        result = print(&answer, view, &error);
    answer_free(&answer);
    return result ? command_failed(&error) : 0;
}

const struct command show_command = {
    .name = "show",
    .summary = "show one run: its coverage, ops, casts and blind spots",
    .help = "Usage: ampprof show [RUN] [OPTION]...\n\n"
            "Shows one run, by default the latest, even while it trains.\n" RUN_HELP "\n"
            "Options:\n" RUN_VIEW_HELP MEASURE_HELP "\n"
            "CSV holds the op table alone. An op's share is of the work on the chosen basis.\n\n"
            "Example:\n  ampprof show resnet@v2 --format json\n",
    .run = show,
};
