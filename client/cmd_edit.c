/* ampprof edit. */
#include "client/command.h"

extern const struct command edit_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&edit_command, "%s is not built yet", argv[0]);
}

const struct command edit_command = {
    .name = "edit", .summary = "not built yet", .help = "Usage: ampprof edit\n", .run = run};
