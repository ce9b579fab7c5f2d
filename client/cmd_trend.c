/* ampprof trend. */
#include "client/command.h"

extern const struct command trend_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&trend_command, "%s is not built yet", argv[0]);
}

const struct command trend_command = {
    .name = "trend", .summary = "not built yet", .help = "Usage: ampprof trend\n", .run = run};
