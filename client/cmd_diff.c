/* ampprof diff. */
#include "client/command.h"

extern const struct command diff_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&diff_command, "%s is not built yet", argv[0]);
}

const struct command diff_command = {
    .name = "diff", .summary = "not built yet", .help = "Usage: ampprof diff\n", .run = run};
