/* ampprof import: stores exported runs and journals, and makes runs of torch.profiler traces. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/display.h"
#include "client/foreign_file.h"
#include "client/import_report.h"
#include "client/journal_import.h"
#include "client/report_options.h"
#include "client/run_file.h"
#include "client/summary.h"
#include "client/trace/job.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/text.h"

extern const struct command import_command;

enum { MODEL_NAME_SIZE = 256 };

struct export {
    const char *path;
    struct answer run;
};

/* Everything is read and checked before anything is stored. */
struct import {
    struct launch_options labels;
    struct export *exports;
    size_t export_count;
    struct traced_job job;
    const char **traces; /* their paths */
    size_t trace_count;
    struct journal_import journals;
    struct link link;
    enum format format;
    cJSON *outcomes; /* as import_report.h describes them */
};

/* UTF-16, which only exports may be in, has NULs. */
static bool looks_like_export(const struct buffer *bytes) {
    static const char format[] = "\"ampprof.run", wide_format[] = "a\0m\0p\0p\0r\0o\0f\0.\0r\0u\0n";
    return memmem(buffer_text(bytes), bytes->size, format, sizeof format - 1) ||
           memmem(buffer_text(bytes), bytes->size, wide_format, sizeof wide_format - 1);
}

static int read_file(struct import *import, const char *path, struct error *error) {
    if (journal_import_takes(path))
        return journal_import_read(&import->journals, path, error);
    struct answer run = {0};
    struct error why;
    int result = traced_job_add(&import->job, path, &run.message, &why);
    if (result && looks_like_export(&run.message)) {
        result = run_file_parse(&run, &why);
        import->exports[import->export_count++] = (struct export){path, run};
    } else {
        const char *explanation = result ? foreign_file_explain(&run.message) : NULL;
        if (explanation)
            error_set(&why, "it is neither an exported run nor a trace: %s", explanation);
        answer_free(&run);
        import->traces[import->trace_count++] = path;
    }
    return result ? fail(error, -result, "cannot import %s: %s", path, why.text) : 0;
}

static void say_line(void *context, const char *line) {
    (void)context;
    say("%s", line);
}

static int say_summary(struct link *link, const char *id, struct error *error) {
    struct answer run;
    int result = run_load(link, id, NULL, NULL, &run, error);
    if (!result)
        summary_lines(run.document, say_line, NULL);
    answer_free(&run);
    return result;
}

/* A path need not be UTF-8, but JSON must. */
static cJSON *list_files(const char *const *paths, size_t count) {
    cJSON *files = cJSON_CreateArray();
    for (size_t i = 0; files && i < count; i++) {
        char text[PATH_MAX];
        utf8_copy(text, sizeof text, paths[i]);
        cJSON_AddItemToArray(files, cJSON_CreateString(text));
    }
    return files;
}

static int store(struct import *import, const char *const *paths, size_t path_count,
                 const char *json, struct error *error) {
    struct answer answer = {0};
    struct error why;
    cJSON *files = list_files(paths, path_count);
    int result = files && json ? link_store_run(&import->link, json, &answer, &why)
                               : fail(&why, ENOMEM, "out of memory");
    if (result) {
        error_set(error, "cannot import %s: %s", paths[0], why.text);
        cJSON_Delete(files);
    } else {
        json_add_item(answer.document, "files", files);
        cJSON_AddItemToArray(import->outcomes, answer.document);
        answer.document = NULL;
    }
    answer_free(&answer);
    return result;
}

/* "worker0" for traces/worker0.1623.pt.trace.json.gz. */
static void name_after_file(const char *path, char name[MODEL_NAME_SIZE]) {
    utf8_copy(name, MODEL_NAME_SIZE, text_file_name(path));
    name[strspn(name, ".") + strcspn(name + strspn(name, "."), ".")] = '\0';
}

static int store_traces(struct import *import, struct error *error) {
    char model[MODEL_NAME_SIZE];
    name_after_file(import->traces[0], model);
    struct launch_options labels = import->labels;
    if (!labels.model || !*labels.model)
        labels.model = model;
    cJSON *document = traced_job_document(&import->job, &labels);
    char *json = document ? cJSON_PrintUnformatted(document) : NULL;
    cJSON_Delete(document);
    int result = store(import, import->traces, import->trace_count, json, error);
    cJSON_free(json);
    return result;
}

static bool has_labels(const struct launch_options *labels) {
    return labels->model || labels->version || labels->name || labels->tags.count;
}

static int store_all(struct import *import, struct error *error) {
    int result = link_init(&import->link, error);
    import->link.may_forward = false; /* it would delete files that the user may have named */
    if (!result && import->trace_count)
        result = store_traces(import, error);
    for (size_t i = 0; !result && i < import->export_count; i++)
        result = store(import, &import->exports[i].path, 1, import->exports[i].run.json, error);
    return result ? result
                  : journal_import_store(&import->journals, &import->link, import->outcomes, error);
}

static int report(struct import *import, const cJSON *document, struct error *error) {
    int result = import_report_print(document, import->format, error);
    fflush(stdout);
    const cJSON *first = cJSON_GetArrayItem(import->outcomes, 0);
    if (!result && import->trace_count && cJSON_IsTrue(member(first, "added")))
        result = say_summary(&import->link, text_or(first, "id", "?"), error);
    import_report_advise(&import->link, import->outcomes);
    return result;
}

static int import_files(struct import *import, char **paths, struct error *error) {
    for (size_t i = 0; paths[i]; i++) {
        int result = read_file(import, paths[i], error);
        if (result)
            return result;
    }
    if (!import->trace_count && has_labels(&import->labels))
        command_usage_error(
            &import_command,
            "the options name a run that is made of traces; an "
            "exported run keeps its own names, as journals do, and 'ampprof edit' changes them");
    cJSON *document = cJSON_CreateObject();
    import->outcomes = cJSON_AddArrayToObject(document, "imports");
    int result = import->outcomes ? store_all(import, error) : fail(error, ENOMEM, "out of memory");
    /* If the daemon fails midway, the runs that it has stored are still told. */
    if (!result || cJSON_GetArraySize(import->outcomes)) {
        int reported = report(import, document, result ? NULL : error);
        result = result ? result : reported;
    }
    cJSON_Delete(document);
    return result;
}

static int run(int argc, char **argv) {
    struct import import = {.labels.command = (const char *const[]){NULL}};
    const char *format_name = NULL;
    const struct command_option options[] = {{"format", .value = &format_name},
                                             {"model", .value = &import.labels.model},
                                             {"model-version", .value = &import.labels.version},
                                             {"name", .value = &import.labels.name},
                                             {"tag", .list = &import.labels.tags},
                                             {0}};
    char **paths = command_parse(&import_command, argc, argv, options, OPERANDS_MIXED);
    import.format = parse_format(&import_command, format_name);
    struct error error;
    if (!paths[0])
        command_usage_error(&import_command, "name an exported run, a trace or journals");
    if (launch_check(&import.labels, &error))
        command_usage_error(&import_command, "%s", error.text);
    import.exports = calloc((size_t)argc, sizeof *import.exports);
    import.traces = (const char **)calloc((size_t)argc, sizeof *import.traces);
    int result = import.exports && import.traces ? import_files(&import, paths, &error)
                                                 : fail(&error, ENOMEM, "out of memory");
    for (size_t i = 0; i < import.export_count; i++)
        answer_free(&import.exports[i].run);
    free(import.exports);
    free((void *)import.traces);
    traced_job_free(&import.job);
    journal_import_free(&import.journals);
    return result ? command_failed(&error) : 0;
}

const struct command import_command = {
    .name = "import",
    .summary = "store exported runs and journals, or make a run of torch.profiler traces",
    .help =
        "Usage: ampprof import FILE... [OPTION]...\n\n"
        "Each FILE is a run that 'ampprof export' wrote, or a torch.profiler trace, gzipped or\n"
        "not. The traces of one command are the ranks of one job, and make one run. Record them\n"
        "with record_shapes=True.\n\n"
        "A FILE may also be a journal, or a folder of them, from a host that could not reach its\n"
        "daemon. They join the runs that they belong to, and the files are left as they are.\n\n"
        "If any file cannot be read, nothing is stored. Importing a file again adds nothing.\n\n"
        "Options:\n"
        "  --format F         table (the default), json, csv or markdown\n\n"
        "Options for traces:\n"
        "  --model M          the model; by default the first part of the file's name\n"
        "  --model-version V  its version\n"
        "  --name N           a name for this run\n"
        "  --tag KEY=VALUE    a tag; may be repeated\n\n"
        "Example:\n  ampprof import traces/rank*.json.gz --model gpt --model-version v2\n",
    .run = run,
};
