/* ampprof show: one run. */
#include <stdio.h>

#include "client/report_options.h"
#include "client/run_file.h"
#include "client/run_report.h"

extern const struct command show_command;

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

    struct link link = {0};
    struct answer answer;
    struct error error;
    int result =
        run_load(&link, operands[0] ? operands[0] : "latest", basis, dtype, &answer, &error);
    if (!result && format == FORMAT_JSON)
        puts(answer.json);
    else if (!result)
        run_report_print(answer.document, format);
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
