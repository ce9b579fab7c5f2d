/* ampprof ops. */
#include "client/command.h"

extern const struct command ops_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&ops_command, "%s is not built yet", argv[0]);
}

const struct command ops_command = {
    .name = "ops", .summary = "not built yet", .help = "Usage: ampprof ops\n", .run = run};
