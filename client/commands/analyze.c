/* ampprof analyze: the op statistics of a saved Paddle program. */
#include <errno.h>

#include "client/base/display.h"
#include "client/cli/report_options.h"
#include "client/link/link.h"
#include "client/paddle/analysis.h"
#include "client/paddle/program_file.h"
#include "client/report/run_view.h"
#include "common/base/text.h"
#include "common/json/read.h"

extern const struct command analyze_command;

struct request {
    const char *path;
    struct launch_options labels;
    struct measure_by by;
    struct run_view view;
    bool stores, has_sub_blocks;
};

static int store(const struct run *run, struct error *error) {
    struct link link;
    SCOPED(answer) answer = {0};
    int result = link_init(&link, error);
    if (!result)
        result = link_store_run(&link, run, &answer, error);
    if (!result)
        say("stored as run %s", text_or(answer.document, "id", "?"));
    return result;
}

static int report(const struct program *program, const struct request *request,
                  struct error *error) {
    SCOPED(run) run = {0};
    analysis_make_run(program, &request->labels, &run);
    analysis_warn_of_mixed_dtypes(program);
    int result = request->stores ? store(&run, error) : 0;
    if (request->has_sub_blocks)
        analysis_add_blocks(program, &run);
    run_measure(&run, request->by);
    if (!result)
        result = run.failed ? fail(error, ENOMEM, "out of memory")
                            : run_view_print(&run, request->view, error);
    return result;
}

static void parse(int argc, char **argv, struct request *request) {
    const char *format_name = NULL, *basis = NULL, *dtype = NULL;
    struct launch_options *labels = &request->labels;
    const struct command_option options[] = {
        {"sub-blocks", .flag = &request->has_sub_blocks},
        {"format", .value = &format_name},
        {"low-precision", .flag = &request->view.low_precision_only},
        {"basis", .value = &basis},
        {"dtype", .value = &dtype},
        {"model", .value = &labels->model},
        {"model-version", .value = &labels->version},
        {"name", .value = &labels->name},
        {"tag", .list = &labels->tags},
        {0}};
    char **operands = command_parse(&analyze_command, argc, argv, options, OPERANDS_MIXED);
    run_view_set_format(&request->view, &analyze_command, format_name);
    request->by = check_measure(&analyze_command, basis, dtype);
    check_operand_count(&analyze_command, operands, 1);
    if (!(request->path = operands[0]))
        command_usage_error(&analyze_command, "name a saved program, or its folder");
    request->stores = labels->model;
    if (!request->stores && launch_has_labels(labels))
        command_usage_error(&analyze_command,
                            "--model-version, --name and --tag label a stored run: add --model");
    launch_check(&analyze_command, labels);
}

static int analyze(int argc, char **argv) {
    struct request request = {0};
    parse(argc, argv, &request);
    request.labels.command = (const char *const[]){"ampprof", "analyze", request.path, NULL};
    char file_name[ROW_NAME_MAX + 1];
    utf8_copy(file_name, sizeof file_name, text_file_name(request.path));
    if (!request.stores)
        request.labels.model = *file_name ? file_name : "program";

    SCOPED(program) program = {0};
    struct error error;
    int result = program_load(request.path, &program, &error);
    if (!result)
        result = report(&program, &request, &error);
    return result ? command_failed(&error) : 0;
}

const struct command analyze_command = {
    .name = "analyze",
    .summary = "count the ops of a saved Paddle program, with no Paddle installed",
    .help = "Usage: ampprof analyze PROGRAM [OPTION]...\n\n"
            "Counts each op of a saved Paddle program once, under the dtype that it computes "
            "in.\n" PROGRAM_HELP "\n"
            "Options:\n"
            "  --sub-blocks  list each block, and then all of them "
            "together\n" RUN_VIEW_HELP MEASURE_HELP
            "  --model M     store the result as a static run of this model\n"
            "  --model-version V, --name N, --tag K=V\n"
            "                label the stored run, as for 'ampprof run'\n\n"
            "Ops whose floating inputs or outputs disagree are named on standard error.\n\n"
            "Example:\n  ampprof analyze inference/model.json --format paddle\n",
    .run = analyze,
};
