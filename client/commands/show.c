/* ampprof show: one run. */

#include "client/cli/report_options.h"
#include "client/files/run_file.h"
#include "client/report/run_view.h"
#include "common/base/text.h"
#include "common/base/user_spelling.h"

extern const struct command show_command;

static void parse_grouping(struct run_view *view, const char *by, const char *depth) {
    static const char *const names[GROUPING_COUNT] = {"op", "rank", "module", "step"};
    int grouping = by ? typed_find(names, GROUPING_COUNT, by) : GROUP_BY_OP;
    int64_t levels = 0;
    if (grouping < 0)
        command_usage_error(&show_command, "unknown --by '%s': use op, module, rank or step", by);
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
    bool shows_all = false;
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"all", .flag = &shows_all},
                                             {"low-precision", .flag = &view.low_precision_only},
                                             {"by", .value = &by},
                                             {"depth", .value = &depth},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {0}};
    char **operands = command_parse(&show_command, argc, argv, options, OPERANDS_MIXED);
    run_view_set_format(&view, &show_command, format_name);
    parse_grouping(&view, by, depth);
    view.is_short = !shows_all && (!by || view.by == GROUP_BY_STEP) && !view.low_precision_only;
    const struct measure_by measure = check_measure(&show_command, basis, dtype);
    check_operand_count(&show_command, operands, 1);

    struct link link = {0};
    struct run run;
    struct error error;
    bool needs_rank_ops = view.format == FORMAT_JSON || view.by == GROUP_BY_RANK;
    int result = run_load(&link, operands[0] ? operands[0] : "latest",
                          needs_rank_ops ? RUN_WHOLE : RUN_WITH_RANKS, measure, &run, &error);
    if (!result)
        result = run_view_print(&run, view, &error);
    run_free(&run);
    return result ? command_failed(&error) : 0;
}

const struct command show_command = {
    .name = "show",
    .summary = "show one run: its coverage, findings, ops, modules and blind spots",
    .help =
        "Usage: ampprof show [RUN] [OPTION]...\n\n"
        "Shows one run, by default the latest, even while it trains: its verdict, its first "
        "findings\n"
        "and its largest ops, on one screen.\n" RUN_HELP "\n"
        "Options:\n"
        "  --all         show every finding, op, cast, rank and GPU kernel\n"
        "  --by WHAT     show all of it by op, by module as a tree, or by rank; or draw its\n"
        "                timeline by step\n"
        "  --depth N     cut that tree below N levels\n" RUN_VIEW_HELP MEASURE_HELP "\n"
        "CSV holds the whole table of ops, modules or steps alone, and JSON the whole run. An op's "
        "share "
        "is\n"
        "of the work on the chosen basis.\n\n"
        "Examples:\n  ampprof show resnet@v2 --format json\n  ampprof show --by module --depth 3\n",
    .run = show,
};
