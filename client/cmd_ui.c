/* ampprof ui. */
#include "client/command.h"

extern const struct command ui_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&ui_command, "%s is not built yet", argv[0]);
}

const struct command ui_command = {
    .name = "ui", .summary = "not built yet", .help = "Usage: ampprof ui\n", .run = run};
