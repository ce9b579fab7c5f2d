/* ampprof run: the wrapper. Whatever goes wrong on ampprof's side, the job still runs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/base/display.h"
#include "client/base/install.h"
#include "client/launch/job.h"
#include "client/launch/launch.h"
#include "client/launch/unseen_process.h"
#include "client/link/autostart.h"
#include "client/link/daemon_process.h"
#include "client/link/link.h"
#include "client/report/summary.h"
#include "common/base/user_spelling.h"
#include "common/env/job_env.h"
#include "common/env/time_text.h"
#include "common/json/read.h"
#include "common/model/notes.h"
#include "common/send/sender.h"

extern const struct command run_command;

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    FIRST_CHECK_MS = 500,
    CHECK_MS = 10000,
    IDLE_PER_LOOK = 200,
    BACKLOG_JOURNALS = 256,
    CLOSING_TIMEOUT_MS = 1200, /* with the shim's own wait, under the promised two seconds */
};

struct recording {
    struct link link;
    struct journal journal;
    struct sender sender;
    char shim[PATH_MAX];
    double budget; /* a share; 0 if there is none */
    bool has_lost_home;
};

static int begin_recording(struct recording *recording, const struct launch_options *options,
                           struct preload *preload, struct error *error) {
    const struct paths *paths = &recording->link.paths;
    int result = install_find_shim(recording->shim, error);
    if (!result)
        result = link_init(&recording->link, error);
    if (result)
        return result;
    replace_older_daemon(&recording->link);
    result = launch_begin(&recording->journal, paths->journals, options, error);
    if (result)
        return result;
    if (job_env_is_disabled())
        journal_note(&recording->journal, NOTE_BLIND_PREFIX BLIND_NOT_ATTACHED,
                     "nothing attached: " ENV_DISABLE " is set");
    preload->shim = recording->shim;
    preload->program = options->command[0];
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
    if (count >= BACKLOG_JOURNALS && recording->link.may_start) {
        /* A daemon that keeps every run is better than none. */
        if (time_text_read_retention(&(int64_t){0}, NULL))
            unsetenv(ENV_RETENTION);
        autostart_daemon(paths, deadline_in(0), NULL);
    }
    if (count == JOURNAL_FILES_MAX)
        journal_note(&recording->journal, NOTE_BLIND_PREFIX BLIND_LOST_COUNTS,
                     "new processes may have lost counts: the folder of journals was at its limit");
}

/* If the home is deleted, the daemon and the journals go. Only a new daemon can keep the counts. */
static void check_home(struct recording *recording) {
    const char *journal = recording->journal.path;
    if (recording->has_lost_home || !journal[0] || access(journal, F_OK) == 0)
        return;
    recording->has_lost_home = true;
    if (recording->link.may_start)
        autostart_daemon(&recording->link.paths, deadline_in(0), NULL);
}

/* Returns when to look again: soon enough for the shortest trainer, unless looking takes long. */
static int64_t look_for_unseen(const struct job *job, struct journal *journal) {
    const char *key = NOTE_BLIND_PREFIX BLIND_NOT_ATTACHED;
    int64_t started_ms = steady_ms();
    struct error why;
    if (!journal_find_note(journal, key) && unseen_find(job->pid, &why))
        journal_note(journal, key, why.text);
    int64_t wait_ms = (steady_ms() - started_ms) * IDLE_PER_LOOK;
    return wait_ms < FIRST_CHECK_MS ? FIRST_CHECK_MS : wait_ms < CHECK_MS ? wait_ms : CHECK_MS;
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
    int64_t check_ms = FIRST_CHECK_MS, next_check_ms = 0;
    for (int64_t wait_ms = FIRST_CHECK_MS; !job_wait(job, deadline_in(wait_ms));) {
        wait_ms = look_for_unseen(job, &recording->journal);
        check_home(recording);
        if (steady_ms() < next_check_ms)
            continue;
        check_ms = 2 * check_ms < CHECK_MS ? 2 * check_ms : CHECK_MS;
        next_check_ms = steady_ms() + check_ms;
        check_backlog(recording);
        quiet = quiet || warn_if_cut_off(recording);
    }
    sender_stop(&recording->sender);
    check_backlog(recording);
}

/* If the daemon cannot tell, two summaries are better than none. */
static bool another_ended_later(struct recording *recording, struct deadline deadline) {
    const struct journal_header *header = recording->journal.header;
    SCOPED(buffer) path = {0};
    SCOPED(answer) last = {0};
    buffer_printf(&path, "/api/v1/last-launch/%s", header->run_id);
    const struct wire_query query = {.path = buffer_text(&path)};
    return link_exchange(&recording->link, &query, deadline, &last, NULL) == 0 &&
           answer_decode(&last, NULL) == 0 &&
           strcmp(text_or(last.document, "source", header->source_id), header->source_id) != 0;
}

static int print_summary(struct recording *recording, struct deadline deadline,
                         struct error *error) {
    struct link *link = &recording->link;
    const char *run_id = recording->journal.header->run_id;
    SCOPED(run) run = {0};
    struct host_port http;
    int result = link_find_pages(link, deadline, &http, error);
    if (!result)
        result =
            link_ask_for_run(link, run_id, RUN_SUMMARY, DEFAULT_MEASURE, deadline, &run, error);
    /* Of the wrappers that share a run, the last to end speaks for all. */
    if (!result && run.facts.status != RUN_RUNNING && !another_ended_later(recording, deadline)) {
        summary_say(&run);
        if (recording->budget > 0 && run.facts.overhead > recording->budget)
            say("the budget of %g%% was not met: ampprof took an estimated %.3g%% of the job's "
                "time",
                100 * recording->budget, 100 * run.facts.overhead);
        say("http://%s:%d/runs/%s", http.host, http.port, run.facts.id);
    }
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
    const char *unjournaled = journal_why_unkept(&recording->journal);
    struct error error;
    SCOPED(answer) status = {0};
    launch_end(&recording->journal, wait_status);
    int result = deliver(recording, deadline, &error);
    if (result == -EAGAIN && link_ask_for_status(&recording->link, deadline, &status, NULL) == 0 &&
        text_of(status.document, "trouble")) {
        error_set(&error, "%s", text_of(status.document, "trouble"));
        quiet = false;
    }
    if (result) {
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
    } else if (print_summary(recording, deadline, &error)) {
        say("no summary: %s. See it later with 'ampprof show %s'", error.text, run_id);
    }
}

static enum watch_mode parse_mode(const char *names, const char *text) {
    int mode = text ? typed_find(watch_mode_names, WATCH_MODE_COUNT, text) : WATCH_AUTO;
    if (mode < 0)
        command_usage_error(&run_command, "%s take auto, always or off, not '%s'", names, text);
    return mode;
}

static int run(int argc, char **argv) {
    /* Under another wrapper, the variable names that one's run. */
    struct launch_options launch = {.run_id = getenv(ENV_SOCKET) ? NULL : job_env_get(ENV_RUN_ID)};
    bool quiet = false, is_for_block = false;
    const char *gpu = job_env_get(ENV_GPU), *probe = job_env_get(ENV_PROBE),
               *budget = job_env_get(ENV_BUDGET);
    const struct command_option options[] = {{"model", .value = &launch.model},
                                             {"model-version", .value = &launch.version},
                                             {"name", .value = &launch.name},
                                             {"tag", .list = &launch.tags},
                                             {"run-id", .value = &launch.run_id},
                                             {"budget", .value = &budget},
                                             {"gpu", .value = &gpu},
                                             {"probe", .value = &probe},
                                             {"quiet", 'q', .flag = &quiet},
                                             {"block", .flag = &is_for_block},
                                             {0}};
    struct error error;
    launch.command = (const char *const *)command_parse(&run_command, argc, argv, options,
                                                        OPERANDS_ARE_A_COMMAND);
    if (!launch.command[0])
        command_usage_error(&run_command, "there is no command to run; put it after --");
    launch_check(&run_command, &launch);
    struct preload preload = {.gpu = parse_mode("--gpu and " ENV_GPU, gpu),
                              .probe = parse_mode("--probe and " ENV_PROBE, probe),
                              .budget = budget,
                              .is_for_block = is_for_block};
    static struct recording recording;
    if (budget && job_env_parse_budget(budget, &recording.budget))
        command_usage_error(&run_command,
                            "--budget and " ENV_BUDGET " take a percentage above 0 and up to 100, "
                            "such as 1%% or 0.5%%, not '%s'",
                            budget);

    struct job job;
    job_prepare();
    int result = begin_recording(&recording, &launch, &preload, &error);
    if (result) {
        say("running the job without recording it: %s", error.text);
        if (is_for_block)
            return EXIT_FAILURE;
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
        "  --probe MODE       look at the values of tensors on a few steps (auto, the default),\n"
        "                     always, or never (off)\n"
        "  -q, --quiet        print no summary\n"
        "  --block            what ampprof.profile() starts; COMMAND is already running\n\n"
        "Examples:\n"
        "  ampprof run -- python train.py\n"
        "  ampprof run --model gpt --model-version v2 -- torchrun --nproc-per-node 8 train.py\n",
    .run = run,
};
