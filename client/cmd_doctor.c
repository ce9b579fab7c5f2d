/* ampprof doctor: tries everything that a run needs, on a given Python. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/child.h"
#include "client/install.h"
#include "client/link.h"
#include "client/preload.h"
#include "client/report_options.h"
#include "common/document/read.h"
#include "common/job_env.h"
#include "common/notes.h"
#include "common/text.h"

extern const struct command doctor_command;

enum { PYTHON_TIMEOUT_MS = 180000, ARGUMENTS_MAX = 32, TRIAL_FLOPS = 2 * 4 * 8 * 3 };

static const struct framework {
    const char *module, *title, *matmul; /* `matmul` is one line of Python */
    const char *op;
    enum dtype dtype;
} frameworks[] = {
    {"torch", "PyTorch",
     "with torch.autocast('cpu', dtype=torch.bfloat16): torch.ones(4, 8) @ torch.ones(8, 3)",
     "aten::mm", DTYPE_BF16},
    {"paddle", "PaddlePaddle", "paddle.ones([4, 8]) @ paddle.ones([8, 3])", "matmul", DTYPE_FP32},
};

/* It takes a module and a matmul. Its answers are lines that start with "ampprof:", among whatever
 * else the imports print. */
static const char trial_script[] =
    "import sys\n"
    "def tell(key, text):\n"
    "    print('\\nampprof:%s %s' % (key, ' '.join(str(text).split())))\n"
    "    sys.stdout.flush()\n"
    "tell('python', '%s, version %s' % (sys.executable, sys.version.split()[0]))\n"
    "name, matmul = sys.argv[1:]\n"
    "try:\n"
    "    module = __import__(name)\n"
    "    tell('version', module.__version__)\n"
    "    exec(matmul, {name: module})\n"
    "except Exception as error:\n"
    "    absent = isinstance(error, ImportError) and getattr(error, 'name', '') == name\n"
    "    tell('absent' if absent else 'error', '%s: %s' % (type(error).__name__, error))\n";

static PRINTF_LIKE(4, 5) bool add_check(cJSON *checks, const char *name, bool ok,
                                        const char *format, ...) {
    struct error detail, clean;
    va_list args;
    va_start(args, format);
    vsnprintf(detail.text, sizeof detail.text, format, args);
    va_end(args);
    utf8_copy(clean.text, sizeof clean.text, detail.text);
    cJSON *check = cJSON_CreateObject();
    cJSON_AddStringToObject(check, "check", name);
    cJSON_AddBoolToObject(check, "ok", ok);
    cJSON_AddStringToObject(check, "detail", clean.text);
    cJSON_AddItemToArray(checks, check);
    return ok;
}

/* Its own check, so that a daemon that is out of reach is not taken for a wrong token. */
static void check_token(cJSON *checks, const struct endpoint *endpoint, int result,
                        const struct error *error) {
    if (result == -EKEYREJECTED)
        add_check(checks, "token", false, "%s", error->text);
    else if (endpoint->token_fault.text[0])
        add_check(checks, "token", false, "%s", endpoint->token_fault.text);
    else if (!result)
        add_check(checks, "token", true, "%s",
                  token_is_set(&endpoint->token) ? "accepted" : "none is needed");
}

static void check_daemon(cJSON *checks) {
    struct link link;
    struct answer answer = {0};
    struct error error;
    const struct endpoint *endpoint = &link.endpoint;
    bool ok = link_init(&link, &error) == 0;
    const char *place = endpoint->is_remote ? link.paths.journals : link.paths.database;
    if (!add_check(checks, "storage", ok, "%s", ok ? place : error.text))
        return;
    int result = link_ask_for_status(&link, deadline_in(LINK_TIMEOUT_MS), &answer, &error);
    if (result == -EKEYREJECTED)
        add_check(checks, "daemon", true, "%s answers", endpoint->address);
    else if (result)
        add_check(checks, "daemon", false, "%s", error.text);
    else if (endpoint->is_remote)
        add_check(checks, "daemon", true, "%s, version %s", endpoint->address,
                  text_or(answer.document, "version", "unknown"));
    else
        add_check(checks, "daemon", true, "%s", text_or(answer.document, "url", ""));
    if (endpoint->is_remote)
        check_token(checks, endpoint, result, &error);
    answer_free(&answer);
}

/* Copies what the script told under `key`. */
static bool find_told(const struct buffer *output, const char *key, struct error *told) {
    char marker[32];
    snprintf(marker, sizeof marker, "\nampprof:%s ", key);
    const char *line = strstr(buffer_text(output), marker);
    if (!line)
        return false;
    line += strlen(marker);
    error_set(told, "%.*s", (int)strcspn(line, "\r\n"), line);
    return true;
}

struct trial {
    const struct framework *framework;
    bool has_journal, counted;
    struct error refusal; /* why the shim stayed out; empty if it did not */
};

static void read_journal(int fd, struct trial *trial) {
    struct journal journal;
    if (journal_load(&journal, fd, NULL))
        return;
    trial->has_journal = true;
    const char *refusal = journal_find_note(&journal, NOTE_BLIND_PREFIX BLIND_ATTACH_FAILED);
    if (refusal)
        error_set(&trial->refusal, "%s", refusal);
    for (uint32_t i = 0; i < journal.header->row_count; i++) {
        struct row row;
        journal_read_row(&journal, i, &row);
        trial->counted |= strcmp(row.key.name, trial->framework->op) == 0 &&
                          row.key.dtype == trial->framework->dtype && row.calls == 1 &&
                          row.work.flops == TRIAL_FLOPS;
    }
    journal_close(&journal);
}

static struct trial read_and_remove(const char *path, const struct framework *framework) {
    struct trial trial = {.framework = framework};
    DIR *folder = opendir(path);
    int folder_fd = folder ? dirfd(folder) : -1;
    for (const struct dirent *entry; folder_fd >= 0 && (entry = readdir(folder));) {
        int fd = openat(folder_fd, entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fd >= 0) {
            read_journal(fd, &trial);
            close(fd);
        }
        unlinkat(folder_fd, entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
    rmdir(path);
    return trial;
}

static void judge_hook(cJSON *checks, const struct trial *trial, const struct child_result *run) {
    struct error told;
    if (job_env_is_disabled())
        add_check(checks, "hook", false, ENV_DISABLE " is set, so the shim does nothing");
    else if (trial->refusal.text[0])
        add_check(checks, "hook", false, "%s", trial->refusal.text);
    else if (WIFSIGNALED(run->wait_status))
        add_check(checks, "hook", false, "Python died: %s", strsignal(WTERMSIG(run->wait_status)));
    else if (!trial->has_journal)
        add_check(checks, "hook", false,
                  "the shim did not see %s load: this Python may be static or setuid, or a "
                  "launcher may clear LD_PRELOAD",
                  trial->framework->title);
    else if (find_told(&run->output, "error", &told))
        add_check(checks, "hook", false, "a trial matmul failed: %s", told.text);
    else
        add_check(checks, "hook", trial->counted, "a matmul in %s was %s",
                  dtype_names[trial->framework->dtype],
                  trial->counted ? "counted, with the right dtype and FLOPs"
                                 : "not counted rightly");
}

/* A framework that is not installed is a fault only if all are missing. Returns whether to go on.
 */
static bool judge(cJSON *checks, const char *python, const struct trial *trial,
                  const struct child_result *run, struct buffer *absent) {
    struct error told;
    const char *output = run->output.size ? run->output.data : "it printed nothing";
    const char *title = trial->framework->title;
    if (!find_told(&run->output, "python", &told))
        return add_check(checks, "python", false, "%s did not work as a Python: %.*s", python,
                         (int)strcspn(output, "\n"), output);
    if (trial->framework == frameworks)
        add_check(checks, "python", true, "%s", told.text);
    if (find_told(&run->output, "version", &told)) {
        add_check(checks, "framework", true, "%s %s", title, told.text);
        judge_hook(checks, trial, run);
    } else if (find_told(&run->output, "absent", &told)) {
        buffer_printf(absent, "%scannot import %s: %s", absent->size ? "; " : "", title, told.text);
    } else {
        add_check(checks, "framework", false, "cannot import %s: %s", title,
                  find_told(&run->output, "error", &told) ? told.text : "Python died as it tried");
    }
    return true;
}

static bool try_framework(cJSON *checks, char **python, const char *shim,
                          const struct framework *framework, struct buffer *absent) {
    char folder[PATH_MAX];
    struct error error;
    const char *temporary = job_env_get("TMPDIR");
    snprintf(folder, sizeof folder, "%s/ampprof-doctor-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder)) {
        fail_errno(&error, "cannot create %s", folder);
        return add_check(checks, "hook", false, "%s", error.text);
    }
    const char *argv[ARGUMENTS_MAX + 5] = {"python3"};
    size_t count = 0;
    for (; python[count] && count < ARGUMENTS_MAX; count++)
        argv[count] = python[count];
    count += count == 0;
    const char *const trial_arguments[] = {"-c", trial_script, framework->module,
                                           framework->matmul};
    memcpy((void *)&argv[count], (const void *)trial_arguments, sizeof trial_arguments);

    /* With no socket, the trial stays out of the user's history. */
    const struct preload preload = {
        .shim = shim, .run_id = "doctor", .journals = folder, .socket = ""};
    struct child_result run;
    int result =
        child_run(argv, preload_apply, &preload, deadline_in(PYTHON_TIMEOUT_MS), &run, &error);
    struct trial trial = read_and_remove(folder, framework);
    bool go_on = result ? add_check(checks, "python", false, "%s", error.text)
                        : judge(checks, argv[0], &trial, &run, absent);
    buffer_free(&run.output);
    return go_on;
}

static void check_python(cJSON *checks, char **python) {
    char shim[PATH_MAX];
    struct error error;
    bool ok = install_find_shim(shim, &error) == 0;
    add_check(checks, "shim", ok, "%s", ok ? shim : error.text);
    struct buffer absent = {0};
    for (size_t i = 0; ok && i < COUNT_OF(frameworks); i++)
        ok = try_framework(checks, python, shim, &frameworks[i], &absent);
    const cJSON *last = cJSON_GetArrayItem(checks, cJSON_GetArraySize(checks) - 1);
    if (ok && strcmp(text_or(last, "check", ""), "python") == 0)
        add_check(checks, "framework", false, "%s", buffer_text(&absent));
    buffer_free(&absent);
}

static void print_checks(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"check", false}, {"result", false}, {"detail", false}, {0}};
    if (format == FORMAT_JSON) {
        char *json = cJSON_PrintUnformatted(document);
        puts(json ? json : "null");
        cJSON_free(json);
        return;
    }
    struct table table = {.columns = columns, .format = format};
    const cJSON *check;
    cJSON_ArrayForEach(check, member(document, "checks")) {
        table_add(&table, text_of(check, "check"));
        table_add(&table, cJSON_IsTrue(member(check, "ok")) ? "ok" : "PROBLEM");
        table_add(&table, text_of(check, "detail"));
    }
    table_print(&table);
}

static int examine(int argc, char **argv) {
    const char *format_name = NULL;
    const struct command_option options[] = {{"format", .value = &format_name}, {0}};
    char **python = command_parse(&doctor_command, argc, argv, options, OPERANDS_ARE_A_COMMAND);
    enum format format = parse_format(&doctor_command, format_name);
    check_operand_count(&doctor_command, python, ARGUMENTS_MAX);

    cJSON *document = cJSON_CreateObject(), *checks = cJSON_AddArrayToObject(document, "checks");
    check_daemon(checks);
    check_python(checks, python);
    bool ok = checks != NULL;
    const cJSON *check;
    cJSON_ArrayForEach(check, checks)
        ok = ok && cJSON_IsTrue(member(check, "ok"));
    cJSON_AddBoolToObject(document, "ok", ok);
    print_checks(document, format);
    cJSON_Delete(document);
    return ok ? 0 : EXIT_ERROR;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check that a Python's framework can be hooked, and say why if not",
    .help =
        "Usage: ampprof doctor [OPTION]... [-- PYTHON]\n\n"
        "Checks the storage, the daemon and a remote daemon's token. Then it runs one matmul\n"
        "under the shim in each framework that PYTHON (by default python3) has, and checks that\n"
        "it was counted. It stores no run, and exits with 1 if anything is wrong.\n\n"
        "Options:\n" FORMAT_HELP "\nExample:\n  ampprof doctor -- .venv/bin/python\n",
    .run = examine,
};
