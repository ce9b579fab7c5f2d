/* ampprof import: stores exported runs. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/command.h"
#include "client/display.h"
#include "client/run_file.h"
#include "common/document/read.h"

extern const struct command import_command;

static int store(struct link *link, const char *path, const char *json, struct error *error) {
    struct answer answer;
    int result = link_store_run(link, json, &answer, error);
    if (!result)
        say("%s: run %s %s", path, text_or(answer.document, "id", "?"),
            cJSON_IsTrue(member(answer.document, "added")) ? "added" : "was there already");
    answer_free(&answer);
    return result;
}

static int import(int argc, char **argv) {
    const struct command_option options[] = {{0}};
    char **paths = command_parse(&import_command, argc, argv, options, OPERANDS_MIXED);
    if (!paths[0])
        command_usage_error(&import_command, "name at least one file");
    struct error error;
    struct link link = {0};
    struct answer *runs = calloc((size_t)argc, sizeof *runs);
    int result = runs ? 0 : fail(&error, ENOMEM, "out of memory");
    for (size_t i = 0; !result && paths[i]; i++)
        result = run_file_read(paths[i], &runs[i], &error);
    if (!result)
        result = link_init(&link, &error);
    for (size_t i = 0; !result && paths[i]; i++)
        result = store(&link, paths[i], runs[i].json, &error);
    for (size_t i = 0; runs && paths[i]; i++)
        answer_free(&runs[i]);
    free(runs);
    return result ? command_failed(&error) : 0;
}

const struct command import_command = {
    .name = "import",
    .summary = "store exported runs",
    .help = "Usage: ampprof import FILE...\n\n"
            "Stores runs that `ampprof export` wrote.\n\n"
            "Example:\n  ampprof import baseline.json\n",
    .run = import,
};
