/* ampprof import: stores exported runs and journals, and makes runs of torch.profiler traces. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/base/display.h"
#include "client/base/text_file.h"
#include "client/cli/report_options.h"
#include "client/files/journal_import.h"
#include "client/files/run_file.h"
#include "client/report/import_report.h"
#include "client/report/summary.h"
#include "client/trace/traced_job.h"
#include "common/base/text.h"
#include "common/format/output_guard.h"
#include "common/json/json.h"
#include "common/json/read.h"

extern const struct command import_command;

enum { MODEL_NAME_SIZE = 256 };

struct export {
    const char *path;
    struct run run;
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
    const char **databases; /* their paths; the daemon reads them */
    size_t database_count;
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
    if (own_files_is_database(path)) {
        import->databases[import->database_count++] = path;
        return 0;
    }
    SCOPED(buffer) bytes = {0};
    struct error why;
    int result = traced_job_add(&import->job, path, &bytes, &why);
    if (result == -EINVAL && looks_like_export(&bytes)) {
        struct export *export = &import->exports[import->export_count++];
        export->path = path;
        result = run_file_parse(&bytes, &export->run, &why);
    } else {
        const char *explanation = result ? foreign_file_explain(&bytes) : NULL;
        if (explanation)
            error_set(&why, "it is neither an exported run nor a trace: %s", explanation);
        import->traces[import->trace_count++] = path;
    }
    return result ? fail(error, -result, "cannot import %s: %s", path, why.text) : 0;
}

static int say_summary(struct link *link, const char *id, struct error *error) {
    SCOPED(run) run = {0};
    int result = run_load(link, id, RUN_SUMMARY, DEFAULT_MEASURE, &run, error);
    if (!result)
        summary_say(&run);
    return result;
}

/* Takes `outcome`, which is the daemon's answer about a run. */
static void add_outcome(struct import *import, cJSON *outcome, const char *const *paths,
                        size_t count) {
    cJSON *files = cJSON_AddArrayToObject(outcome, "files");
    for (size_t i = 0; i < count; i++)
        json_add_path(files, NULL, paths[i]);
    json_add_item(import->outcomes, NULL, outcome);
}

static int store(struct import *import, const char *const *paths, size_t path_count,
                 const struct run *run, struct error *error) {
    SCOPED(answer) answer = {0};
    struct error why;
    int result = link_store_run(&import->link, run, &answer, &why);
    if (!result)
        add_outcome(import, cJSON_Duplicate(answer.document, true), paths, path_count);
    return result ? fail(error, -result, "cannot import %s: %s", paths[0], why.text) : 0;
}

static int store_database(struct import *import, const char *path, struct error *error) {
    char absolute[PATH_MAX];
    if (!realpath(path, absolute))
        return fail_errno(error, "cannot import %s", path);
    SCOPED(answer) answer = {0};
    struct error why;
    SCOPED_JSON request = cJSON_CreateObject();
    json_add_text(request, "path", absolute);
    int result = link_change(&import->link, CHANGE_MERGE, request, &answer, &why);
    cJSON *outcomes = cJSON_GetObjectItem(answer.document, "imports");
    if (!result && !cJSON_GetArraySize(outcomes))
        say("%s holds no run", path);
    for (cJSON *outcome; (outcome = cJSON_DetachItemFromArray(outcomes, 0));)
        add_outcome(import, outcome, &path, 1);
    return result ? fail(error, -result, "cannot import %s: %s", path, why.text) : 0;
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
    SCOPED(run) run = {0};
    traced_job_finish(&import->job, &labels, &run);
    return store(import, import->traces, import->trace_count, &run, error);
}

static int store_all(struct import *import, struct error *error) {
    int result = link_init(&import->link, error);
    /* Forwarding deletes the journals that it sends, and the user may have named those files. */
    import->link.may_forward = import->link.may_forward_fallback = false;
    if (!result && import->trace_count)
        result = store_traces(import, error);
    for (size_t i = 0; !result && i < import->database_count; i++)
        result = store_database(import, import->databases[i], error);
    for (size_t i = 0; !result && i < import->export_count; i++)
        result = store(import, &import->exports[i].path, 1, &import->exports[i].run, error);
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
    if (!import->trace_count && launch_has_labels(&import->labels))
        command_usage_error(
            &import_command,
            "the options name a run that is made of traces; an "
            "exported run keeps its own names, as journals do, and 'ampprof edit' changes them");
    SCOPED_JSON document = cJSON_CreateObject();
    import->outcomes = cJSON_AddArrayToObject(document, "imports");
    int result = import->outcomes ? store_all(import, error) : fail(error, ENOMEM, "out of memory");
    /* If the daemon fails midway, the runs that it has stored are still told. */
    if (!result || cJSON_GetArraySize(import->outcomes)) {
        int reported = report(import, document, result ? NULL : error);
        result = result ? result : reported;
    }
    return result;
}

static int import_run(int argc, char **argv) {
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
    launch_check(&import_command, &import.labels);
    import.exports = calloc((size_t)argc, sizeof *import.exports);
    import.traces = (const char **)calloc((size_t)argc, sizeof *import.traces);
    import.databases = (const char **)calloc((size_t)argc, sizeof *import.databases);
    int result = import.exports && import.traces && import.databases
                     ? import_files(&import, paths, &error)
                     : fail(&error, ENOMEM, "out of memory");
    for (size_t i = 0; import.exports && i < import.export_count; i++)
        run_free(&import.exports[i].run);
    free(import.exports);
    free((void *)import.traces);
    free((void *)import.databases);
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
        "daemon. They join the runs that they belong to, and the files are left as they are.\n"
        "Or it is a database, such as a backup, whose runs are added to those that are stored.\n\n"
        "If an export, trace or journal cannot be read, nothing is stored.\n"
        "Importing a file again adds nothing.\n\n"
        "Options:\n"
        "  --format F         table (the default), json, csv or markdown\n\n"
        "Options for traces:\n"
        "  --model M          the model; by default the first part of the file's name\n"
        "  --model-version V  its version\n"
        "  --name N           a name for this run\n"
        "  --tag KEY=VALUE    a tag; may be repeated\n\n"
        "Example:\n  ampprof import traces/rank*.json.gz --model gpt --model-version v2\n",
    .run = import_run,
};
