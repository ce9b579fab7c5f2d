/* ampprof runs: the list of runs. */
#include <errno.h>
#include <stdio.h>

#include "client/display.h"
#include "client/link.h"
#include "client/report_options.h"
#include "common/document/read.h"

extern const struct command runs_command;

static void print_runs(const cJSON *runs, enum format format) {
    static const struct column columns[] = {{"id", false},
                                            {"started", false},
                                            {"model", false},
                                            {"version", false},
                                            {"name", false},
                                            {"status", false},
                                            {"steps", true},
                                            {"coverage", true},
                                            {"basis", false},
                                            {"complete", false},
                                            {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *item;
    cJSON_ArrayForEach(item, runs) {
        const cJSON *run = member(item, "run"), *coverage = member(item, "coverage");
        const char *started = text_of(run, "started");
        double steps = number_of(run, "steps"), share = number_of(coverage, "low_precision");
        struct label local_time = label_time(started);
        table_add(&table, text_of(run, "id"));
        table_add(&table, format == FORMAT_CSV ? started : local_time.text);
        table_add(&table, text_of(run, "model"));
        table_add(&table, text_of(run, "version"));
        table_add(&table, text_of(run, "name"));
        table_add(&table, text_of(run, "status"));
        table_add_number(&table, steps, label_count(steps).text);
        table_add_number(&table, share, label_percent(share).text);
        table_add(&table, text_of(coverage, "basis"));
        table_add(&table, cJSON_IsTrue(member(run, "complete")) ? "yes" : "no");
    }
    table_print(&table);
}

static void print_answer(const struct answer *answer, enum format format, bool filtered) {
    const cJSON *runs = member(answer->document, "runs");
    if (format == FORMAT_JSON) {
        puts(answer->json);
        return;
    }
    if (format == FORMAT_CSV || cJSON_GetArraySize(runs))
        print_runs(runs, format);
    else
        puts(filtered ? "No run matches."
                      : "No runs yet. Start one with: ampprof run -- python train.py");
    fflush(stdout);
    if (text_of(answer->document, "next"))
        say("there are older runs: add --cursor %s", text_of(answer->document, "next"));
}

static int list_runs(int argc, char **argv) {
    const char *format_name = NULL, *basis = NULL, *dtype = NULL, *model = NULL, *version = NULL,
               *status = NULL, *limit = NULL, *cursor = NULL;
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {"model", .value = &model},
                                             {"model-version", .value = &version},
                                             {"status", .value = &status},
                                             {"limit", .value = &limit},
                                             {"cursor", .value = &cursor},
                                             {0}};
    char **operands = command_parse(&runs_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&runs_command, format_name);
    check_measure(&runs_command, basis, dtype);
    check_operand_count(&runs_command, operands, 0);

    const struct wire_query query = {.path = "/api/v1/runs",
                                     .parameters = {{"basis", basis},
                                                    {"dtype", dtype},
                                                    {"model", model},
                                                    {"version", version},
                                                    {"status", status},
                                                    {"limit", limit},
                                                    {"cursor", cursor}}};
    struct link link;
    struct answer answer = {0};
    struct error error;
    if (link_init(&link, &error))
        return command_failed(&error);
    int result = link_ask(&link, &query, deadline_in(LINK_TIMEOUT_MS), &answer, &error);
    if (!result)
        print_answer(&answer, format, model || version || status || cursor);
    answer_free(&answer);
    if (result == -EINVAL)
        command_usage_error(&runs_command, "%s", error.text);
    return result ? command_failed(&error) : 0;
}

const struct command runs_command = {
    .name = "runs",
    .summary = "list runs, newest first",
    .help = "Usage: ampprof runs [OPTION]...\n\n"
            "Lists runs, newest first, with the share of each one's work that ran in low\n"
            "precision.\n\n"
            "Options:\n"
            "  --model M     only this model\n"
            "  --model-version V\n"
            "                only this version\n"
            "  --status S    only running, finished, failed, killed or lost\n"
            "  --limit N     at most N runs, from 1 to 1000; by default 50\n"
            "  --cursor C    go on from where an earlier list stopped\n" FORMAT_HELP MEASURE_HELP
            "\nExample:\n  ampprof runs --model resnet --dtype fp16\n",
    .run = list_runs,
};
