/* ampprof import. */
#include "client/command.h"

extern const struct command import_command;

static int run(int argc, char **argv) {
    (void)argc;
    command_usage_error(&import_command, "%s is not built yet", argv[0]);
}

const struct command import_command = {
    .name = "import", .summary = "not built yet", .help = "Usage: ampprof import\n", .run = run};
