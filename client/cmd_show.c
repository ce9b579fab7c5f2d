/* ampprof show: one run. */
#include <errno.h>
#include <stdio.h>

#include "client/report_options.h"
#include "client/run_file.h"
#include "client/run_view.h"
#include "common/document/json.h"
#include "common/text.h"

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

static void parse_grouping(struct run_view *view, const char *by, const char *depth) {
    static const char *const names[GROUPING_COUNT] = {"op", "rank", "module"};
    int grouping = by ? vocabulary_find(names, GROUPING_COUNT, by) : GROUP_BY_OP;
    int64_t levels = 0;
    if (grouping < 0)
        command_usage_error(&show_command, "unknown --by '%s': use op, module or rank", by);
    if (grouping != GROUP_BY_OP && view->as_paddle)
        command_usage_error(&show_command, "--format paddle is always by op");
    if (depth && grouping != GROUP_BY_MODULE)
        command_usage_error(&show_command, "--depth needs --by module");
    if (depth && (text_to_number(depth, INT32_MAX, &levels) || levels == 0))
        command_usage_error(&show_command, "bad --depth '%s': use a whole number, 1 or more",
                            depth);
    view->by = grouping;
    view->depth = (size_t)levels;
}

static int show(int argc, char **argv) {
    const char *format_name = NULL, *basis = NULL, *dtype = NULL, *by = NULL, *depth = NULL;
    struct run_view view = {0};
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"low-precision", .flag = &view.low_precision_only},
                                             {"by", .value = &by},
                                             {"depth", .value = &depth},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {0}};
    char **operands = command_parse(&show_command, argc, argv, options, OPERANDS_MIXED);
    run_view_set_format(&view, &show_command, format_name);
    parse_grouping(&view, by, depth);
    check_measure(&show_command, basis, dtype);
    check_operand_count(&show_command, operands, 1);

    struct link link = {0};
    struct answer answer;
    struct error error;
    bool needs_rank_ops = view.format == FORMAT_JSON || view.by == GROUP_BY_RANK;
    int result = (needs_rank_ops ? run_load_whole : run_load)(
        &link, operands[0] ? operands[0] : "latest", basis, dtype, &answer, &error);
    if (!result)
        result = print(&answer, view, &error);
    answer_free(&answer);
    return result ? command_failed(&error) : 0;
}

const struct command show_command = {
    .name = "show",
    .summary = "show one run: its coverage, findings, ops, modules and blind spots",
    .help =
        "Usage: ampprof show [RUN] [OPTION]...\n\n"
        "Shows one run, by default the latest, even while it trains.\n" RUN_HELP "\n"
        "Options:\n"
        "  --by WHAT     op (the default), module for the tree of modules, or rank for each rank's "
        "ops\n"
        "  --depth N     cut that tree below N levels\n" RUN_VIEW_HELP MEASURE_HELP "\n"
        "CSV holds that table alone, and JSON the whole run. An op's share is of the work on the\n"
        "chosen basis.\n\n"
        "Examples:\n  ampprof show resnet@v2 --format json\n  ampprof show --by module --depth 3\n",
    .run = show,
};
