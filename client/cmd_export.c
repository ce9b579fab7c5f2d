/* ampprof export. */
#include "client/command.h"

extern const struct command export_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&export_command, "%s is not built yet", argv[0]);
}

const struct command export_command = {
    .name = "export", .summary = "not built yet", .help = "Usage: ampprof export\n", .run = run};
