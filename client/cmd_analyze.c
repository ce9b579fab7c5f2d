/* ampprof analyze: the op statistics of a saved Paddle program. */
#include <errno.h>

#include "client/display.h"
#include "client/link.h"
#include "client/paddle/analysis.h"
#include "client/paddle/mixed_dtypes.h"
#include "client/paddle/program_file.h"
#include "client/report_options.h"
#include "client/run_view.h"
#include "common/document/read.h"
#include "common/text.h"

extern const struct command analyze_command;

struct request {
    const char *path;
    struct launch_options labels;
    struct measure_by by;
    struct run_view view;
    bool stores, has_sub_blocks;
};

static int store(const cJSON *document, struct error *error) {
    struct link link;
    struct answer answer = {0};
    char *json = cJSON_PrintUnformatted(document);
    int result = json ? link_init(&link, error) : fail(error, ENOMEM, "out of memory");
    if (!result)
        result = link_store_run(&link, json, &answer, error);
    if (!result)
        say("stored as run %s", text_or(answer.document, "id", "?"));
    answer_free(&answer);
    cJSON_free(json);
    return result;
}

static int report(const struct program *program, const struct request *request,
                  struct error *error) {
    cJSON *document = analysis_document(program, &request->labels, request->by);
    if (!document)
        return fail(error, ENOMEM, "out of memory");
    mixed_dtypes_warn(program);
    int result = request->stores ? store(document, error) : 0;
    if (!result && request->has_sub_blocks && analysis_add_blocks(program, request->by, document))
        result = fail(error, ENOMEM, "out of memory");
    if (!result)
        result = run_view_print(document, request->view, error);
    cJSON_Delete(document);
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
    if (!request->stores && (labels->version || labels->name || labels->tags.count))
        command_usage_error(&analyze_command,
                            "--model-version, --name and --tag label a stored run: add --model");
    struct error error;
    if (launch_check(labels, &error))
        command_usage_error(&analyze_command, "%s", error.text);
}

static int analyze(int argc, char **argv) {
    struct request request = {0};
    parse(argc, argv, &request);
    request.labels.command = (const char *const[]){"ampprof", "analyze", request.path, NULL};
    char file_name[ROW_NAME_MAX + 1];
    utf8_copy(file_name, sizeof file_name, text_file_name(request.path));
    if (!request.stores)
        request.labels.model = *file_name ? file_name : "program";

    struct program program = {0};
    struct error error;
    int result = program_load(request.path, &program, &error);
    if (!result)
        result = report(&program, &request, &error);
    program_free(&program);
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
