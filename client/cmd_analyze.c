/* ampprof analyze. */
#include "client/command.h"

extern const struct command analyze_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&analyze_command, "%s is not built yet", argv[0]);
}

const struct command analyze_command = {
    .name = "analyze", .summary = "not built yet", .help = "Usage: ampprof analyze\n", .run = run};
