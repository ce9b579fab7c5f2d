/* ampprof check. */
#include "client/command.h"

extern const struct command check_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&check_command, "%s is not built yet", argv[0]);
}

const struct command check_command = {
    .name = "check", .summary = "not built yet", .help = "Usage: ampprof check\n", .run = run};
