/* ampprof prune. */
#include "client/command.h"

extern const struct command prune_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&prune_command, "%s is not built yet", argv[0]);
}

const struct command prune_command = {
    .name = "prune", .summary = "not built yet", .help = "Usage: ampprof prune\n", .run = run};
