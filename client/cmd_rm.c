/* ampprof rm. */
#include "client/command.h"

extern const struct command rm_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&rm_command, "%s is not built yet", argv[0]);
}

const struct command rm_command = {
    .name = "rm", .summary = "not built yet", .help = "Usage: ampprof rm\n", .run = run};
