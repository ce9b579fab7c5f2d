/* ampprof run: the wrapper. Whatever goes wrong on ampprof's side, the job still runs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/autostart.h"
#include "client/display.h"
#include "client/install.h"
#include "client/job.h"
#include "client/launch.h"
#include "client/link.h"
#include "client/summary.h"
#include "common/document/read.h"
#include "common/job_env.h"
#include "common/notes.h"
#include "common/sender.h"

extern const struct command run_command;

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    FIRST_CHECK_MS = 500,
    CHECK_MS = 10000,
    BACKLOG_JOURNALS = 256,
    CLOSING_TIMEOUT_MS = 1200, /* with the shim's own wait, under the promised two seconds */
};

struct recording {
    struct link link;
    struct journal journal;
    struct sender sender;
    char shim[PATH_MAX];
};

static int begin_recording(struct recording *recording, const struct launch_options *options,
                           struct preload *preload, struct error *error) {
    const struct paths *paths = &recording->link.paths;
    int result = install_find_shim(recording->shim, error);
    if (!result)
        result = link_init(&recording->link, error);
    if (!result)
        result = launch_begin(&recording->journal, paths->journals, options, error);
    if (result)
        return result;
    if (job_env_is_disabled())
        journal_note(&recording->journal, NOTE_BLIND_PREFIX BLIND_NOT_ATTACHED,
                     "nothing attached: " ENV_DISABLE " is set");
    preload->shim = recording->shim;
    preload->run_id = recording->journal.header->run_id;
    preload->journals = paths->journals;
    preload->socket = recording->link.endpoint.address;
    preload->scope = launch_scope(options);
    recording->link.may_forward = false; /* the sender does */
    recording->sender.endpoint = &recording->link.endpoint;
    recording->sender.launch = &recording->journal;
    recording->sender.folder = paths->journals;
    return 0;
}

/* A daemon that the user has stopped stays stopped, until journals pile up without it. */
static void check_backlog(struct recording *recording) {
    const struct paths *paths = &recording->link.paths;
    int count = journal_count_files(paths->journals);
    if (count >= BACKLOG_JOURNALS && recording->link.may_start)
        autostart_daemon(paths, deadline_in(0), NULL);
    if (count == JOURNAL_FILES_MAX)
        journal_note(&recording->journal, NOTE_BLIND_PREFIX BLIND_LOST_COUNTS,
                     "new processes may have lost counts: the folder of journals was at its limit");
}

/* Someone who starts a week of training should not learn of this at its end. */
static bool warn_if_cut_off(const struct recording *recording) {
    int result = recording->sender.result;
    struct error why;
    if (!recording->link.endpoint.is_remote || !result || result == -EAGAIN)
        return false;
    link_explain(&recording->link, result, &why);
    say("%s. The job goes on, and its counts wait in %s", why.text, recording->link.paths.journals);
    return true;
}

static void accompany(struct job *job, struct recording *recording, bool quiet) {
    if (recording->link.may_start)
        autostart_daemon(&recording->link.paths, deadline_in(0), NULL);
    sender_start(&recording->sender);
    for (int64_t wait_ms = FIRST_CHECK_MS; !job_wait(job, deadline_in(wait_ms));
         wait_ms = 2 * wait_ms < CHECK_MS ? 2 * wait_ms : CHECK_MS) {
        check_backlog(recording);
        quiet = quiet || warn_if_cut_off(recording);
    }
    sender_stop(&recording->sender);
    check_backlog(recording);
}

static void say_line(void *unused, const char *line) {
    (void)unused;
    say("%s", line);
}

static int print_summary(struct link *link, const char *run_id, struct deadline deadline,
                         struct error *error) {
    struct answer status, run = {0};
    struct host_port http;
    int result = link_ask_for_status(link, deadline, &status, error);
    if (!result)
        result = link_find_pages(link, status.document, &http, error);
    if (!result)
        result = link_ask_for_summary(link, run_id, deadline, &run, error);
    /* Of the wrappers that share a run, the last to end speaks for all. */
    if (!result && strcmp(text_or(member(run.document, "run"), "status", ""), "running") != 0) {
        summary_lines(run.document, say_line, NULL);
        say("http://%s:%d/runs/%s", http.host, http.port,
            text_or(member(run.document, "run"), "id", run_id));
    }
    answer_free(&status);
    answer_free(&run);
    return result;
}

static int deliver(struct recording *recording, struct deadline deadline, struct error *error) {
    int result = link_connect(&recording->link, deadline, error);
    if (result)
        return result;
    result = sender_finish(&recording->sender, deadline);
    return result ? link_explain(&recording->link, result, error) : 0;
}

static void end_recording(struct recording *recording, int wait_status, bool quiet) {
    struct deadline deadline = deadline_in(CLOSING_TIMEOUT_MS);
    const char *run_id = recording->journal.header->run_id;
    const char *unjournaled = journal_find_note(&recording->journal, NOTE_UNJOURNALED);
    struct error error;
    struct answer status = {0};
    launch_end(&recording->journal, wait_status);
    if (deliver(recording, deadline, &error)) {
        if (unjournaled)
            say("this run was not recorded: %s, and %s", unjournaled, error.text);
        else if (recording->link.endpoint.is_remote)
            say("%s. Run %s is safe in its journals, in %s. The next command that reaches the "
                "daemon sends them, and so does 'ampprof import' of that folder",
                error.text, run_id, recording->link.paths.journals);
        else if (!quiet)
            say("no summary: %s. Run %s is safe in its journals; see it later with 'ampprof show'",
                error.text, run_id);
    } else if (quiet) {
        /* Any query makes the daemon take in the journals of processes that were killed. */
        link_ask_for_status(&recording->link, deadline, &status, NULL);
    } else if (print_summary(&recording->link, run_id, deadline, &error)) {
        say("no summary: %s. See it later with 'ampprof show %s'", error.text, run_id);
    }
    answer_free(&status);
}

static int run(int argc, char **argv) {
    /* Under another wrapper, the variable names that one's run. */
    struct launch_options launch = {.run_id = getenv(ENV_SOCKET) ? NULL : job_env_get(ENV_RUN_ID)};
    bool quiet = false;
    const char *gpu = job_env_get(ENV_GPU), *budget = job_env_get(ENV_BUDGET);
    const struct command_option options[] = {{"model", .value = &launch.model},
                                             {"model-version", .value = &launch.version},
                                             {"name", .value = &launch.name},
                                             {"tag", .list = &launch.tags},
                                             {"run-id", .value = &launch.run_id},
                                             {"budget", .value = &budget},
                                             {"gpu", .value = &gpu},
                                             {"quiet", 'q', .flag = &quiet},
                                             {0}};
    struct error error;
    launch.command = (const char *const *)command_parse(&run_command, argc, argv, options,
                                                        OPERANDS_ARE_A_COMMAND);
    if (!launch.command[0])
        command_usage_error(&run_command, "there is no command to run; put it after --");
    if (launch_check(&launch, &error))
        command_usage_error(&run_command, "%s", error.text);
    int gpu_mode = gpu ? vocabulary_find(gpu_mode_names, GPU_MODE_COUNT, gpu) : GPU_AUTO;
    if (gpu_mode < 0)
        command_usage_error(&run_command,
                            "--gpu and " ENV_GPU " take auto, always or off, not '%s'", gpu);
    double share;
    if (budget && job_env_parse_budget(budget, &share))
        command_usage_error(&run_command,
                            "--budget and " ENV_BUDGET " take a percentage above 0 and up to 100, "
                            "such as 1%% or 0.5%%, not '%s'",
                            budget);

    static struct recording recording;
    struct preload preload = {.gpu = gpu_mode, .budget = budget};
    struct job job;
    job_prepare();
    int result = begin_recording(&recording, &launch, &preload, &error);
    if (result) {
        say("running the job without recording it: %s", error.text);
        result = job_replace_wrapper(launch.command, &error);
    } else {
        result = job_start(&job, launch.command, &preload, &error);
    }
    if (result) {
        journal_delete_file(&recording.journal);
        say("%s", error.text);
        return result == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    accompany(&job, &recording, quiet);
    end_recording(&recording, job.wait_status, quiet);
    job_exit_likewise(&job);
}

const struct command run_command = {
    .name = "run",
    .summary = "run a job and count its ops by dtype",
    .help =
        "Usage: ampprof run [OPTION]... -- COMMAND [ARGUMENT]...\n\n"
        "Runs COMMAND with the shim preloaded. All the processes that it starts form one run.\n"
        "Output, signals and exit status are the job's own; a summary goes to standard error.\n"
        "If the job cannot be started, the status is 126, or 127 if it was not found.\n\n"
        "Options:\n"
        "  --model M          the model; by default the git repository's name, or the script's\n"
        "  --model-version V  its version; by default the git commit\n"
        "  --name N           a name for this run\n"
        "  --tag KEY=VALUE    a tag; repeat it for more\n"
        "  --run-id ID        report to this run; give every node of a job the same ID\n"
        "  --budget PCT       aim to cost at most this, such as 1%: only some steps are\n"
        "                     observed, and the counts are scaled up and marked as sampled\n"
        "  --gpu MODE         trace GPU kernels in windows (auto, the default), always, or not "
        "(off)\n"
        "  -q, --quiet        print no summary\n\n"
        "Examples:\n"
        "  ampprof run -- python train.py\n"
        "  ampprof run --model gpt --model-version v2 -- torchrun --nproc-per-node 8 train.py\n",
    .run = run,
};
