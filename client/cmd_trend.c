/* ampprof trend: a model's or an op's coverage, over time or by version. */
#include <stdio.h>

#include "client/display.h"
#include "client/run_query.h"
#include "client/trend_report.h"
#include "common/document/read.h"

extern const struct command trend_command;

static int trend(int argc, char **argv) {
    struct run_query query = {0};
    const char *op = NULL, *by = NULL, *phase = NULL;
    const struct command_option options[] = {RUN_QUERY_OPTIONS(query),
                                             {"op", .value = &op},
                                             {"by", .value = &by},
                                             {"phase", .value = &phase},
                                             {0}};
    char **operands = command_parse(&trend_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&trend_command, query.format);
    if (!query.model)
        command_usage_error(&trend_command, "name a model with --model; 'ampprof runs' shows them");
    check_operand_count(&trend_command, operands, 0);

    const struct wire_query route = {
        "/api/v1/trend", {{"op", op}, {"by", by}, {"phase", phase}}, 3};
    struct answer answer;
    struct error error;
    int result = run_query_ask(&trend_command, &query, route, &answer, &error);
    if (!result && format == FORMAT_JSON)
        puts(answer.json);
    else if (!result)
        trend_report_print(answer.document, query.dtype, format);
    fflush(stdout);
    if (text_of(answer.document, "next"))
        say("there are older points: raise --limit, or add --cursor %s",
            text_of(answer.document, "next"));
    answer_free(&answer);
    return result ? command_failed(&error) : 0;
}

const struct command trend_command = {
    .name = "trend",
    .summary = "show a model's or an op's coverage over time or by version",
    .help =
        "Usage: ampprof trend --model M [OPTION]...\n\n"
        "Shows a model's coverage, oldest first, with a sparkline. It marks framework upgrades,\n"
        "and names the first run in which an op changed dtype. All points share one basis.\n\n"
        "Options:\n"
        "  --model M     the model\n"
        "  --op OP       measure this op alone, such as aten::addmm\n"
        "  --by B        time (the default) for every run, or version for each version's newest\n"
        "                run that has data\n"
        "  --phase P     measure only forward, backward or optimizer\n"
        "  --device D    measure only the work on this device, such as cpu or "
        "cuda\n" RUN_FILTER_HELP
        "  --limit N     the newest N points, from 1 to 1000; by default 100\n"
        "  --cursor C    go on to the points before an earlier trend's\n" FORMAT_HELP MEASURE_HELP
        "\nExample:\n  ampprof trend --model resnet --by version --op aten::convolution --since "
        "90d\n",
    .run = trend,
};
