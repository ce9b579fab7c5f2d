/* ampprof: finds the subcommand and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/base/display.h"
#include "client/cli/command.h"
#include "client/commands/complete.h"
#include "common/base/library_versions.h"
#include "common/base/user_spelling.h"
#include "common/json/json.h"

extern const struct command run_command, runs_command, show_command, trend_command, diff_command,
    check_command, ui_command, export_command, import_command, edit_command, rm_command,
    prune_command, backup_command, analyze_command, plan_command, ops_command, doctor_command,
    daemon_command, paths_command;

static const struct command *const commands[] = {
    &run_command,   &runs_command,   &show_command,   &trend_command,   &diff_command,
    &check_command, &ui_command,     &export_command, &import_command,  &edit_command,
    &rm_command,    &prune_command,  &backup_command, &analyze_command, &plan_command,
    &ops_command,   &doctor_command, &daemon_command, &paths_command};

static void print_help(FILE *out) {
    fputs("Usage: ampprof COMMAND [OPTION]...\n\n"
          "Shows which operators of a training job really ran in fp16, bf16 or fp32.\n"
          "Start with:  ampprof run -- python train.py\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'ampprof COMMAND --help' describes a command, and --version prints the version.\n\n"
          "Environment:\n"
          "  AMPPROF_HOME=DIR         keep the database, socket, journals and log under DIR\n"
          "  AMPPROF_DAEMON=tcp://HOST:PORT\n"
          "                           use that shared daemon in place of your own\n"
          "  AMPPROF_TOKEN=SECRET     the daemon's token\n"
          "  AMPPROF_TOKEN_FILE=FILE  the same, read from a file\n"
          "  AMPPROF_HTTP=HOST:PORT   the daemon's HTTP address; 'ampprofd --help' has the rest\n"
          "  AMPPROF_AUTOSTART=0      start a daemon only for 'ampprof daemon start'\n"
          "  AMPPROF_DISABLE=1        make the shim do nothing\n"
          "  AMPPROF_BUDGET=PCT       the default for run's --budget\n"
          "  AMPPROF_GPU=MODE         the default for run's --gpu\n"
          "  AMPPROF_PROBE=MODE       the default for run's --probe\n"
          "  AMPPROF_DIRECT=0         leave all of PyTorch's ops to its slower observer\n"
          "  AMPPROF_GPU_WINDOW_MS=N  the length of a window of GPU tracing\n"
          "  AMPPROF_CUPTI=FILE       the libcupti to load\n"
          "  AMPPROF_MODEL, AMPPROF_MODEL_VERSION, AMPPROF_NAME, AMPPROF_RUN_ID\n"
          "                           the defaults for run's options of those names\n"
          "  AMPPROF_TAGS=K=V,K=V     tags for the run\n"
          "  AMPPROF_JOURNALS, AMPPROF_SCOPE, AMPPROF_SOCKET, AMPPROF_WRAPPER_HOST\n"
          "                           where a job's counts go; run sets them\n",
          out);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    bool wants_help = !strcmp(name, "--help") || !strcmp(name, "-h") || typed_is(name, "help");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (typed_is(name, commands[i]->name))
            return commands[i]->run(argc - 1, argv + 1);
        if (wants_help && argc > 2 && typed_is(argv[2], commands[i]->name))
            return fputs(commands[i]->help, stdout) < 0;
    }
    if (wants_help) {
        print_help(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0)
        return puts("ampprof " AMPPROF_VERSION) < 0;
    if (strcmp(name, COMPLETE_OPTION) == 0)
        return complete_line(commands, COUNT_OF(commands), argv + 2);
    say("unknown command '%s'; 'ampprof --help' lists the commands", name);
    return EXIT_USAGE;
}

/* Otherwise a file of ours could get the number of a closed stream, and receive our messages. These
 * close on exec, so a job still finds the stream closed. */
static void occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv) {
    occupy_closed_streams();
    struct error error;
    if (library_check(cJSON, cJSON_Version(), &error))
        return command_failed(&error);
    json_init();
    int status = dispatch(argc, argv);
    if ((fflush(stdout) || ferror(stdout)) && status == 0) {
        say("cannot write the output: %s", strerror(errno));
        return EXIT_ERROR;
    }
    return status;
}
