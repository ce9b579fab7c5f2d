/* ampprof plan. */
#include "client/command.h"

extern const struct command plan_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&plan_command, "%s is not built yet", argv[0]);
}

const struct command plan_command = {
    .name = "plan", .summary = "not built yet", .help = "Usage: ampprof plan\n", .run = run};
