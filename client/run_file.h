/* Runs as the commands name them: stored ones, and exports in files.
 * Free each answer even after a failure. */
#ifndef CLIENT_RUN_FILE_H
#define CLIENT_RUN_FILE_H

#include "client/link.h"

#define RUN_HELP                                                                                   \
    "RUN is an id or its prefix, MODEL@VERSION for that version's newest run, 'latest', or the\n"  \
    "path of an exported run.\n"

/* Checks an export's bytes, which are in `answer->message`. Its coverage stays as the file has it.
 * The error names no path. */
int run_file_parse(struct answer *answer, struct error *error);

/* Gives the document of RUN, measured by `basis` and `dtype`, which may be NULL. `link` starts as
 * {0}, and is set up only if the daemon is needed. A stored run's ranks have no "ops". */
int run_load(struct link *link, const char *selector, const char *basis, const char *dtype,
             struct answer *answer, struct error *error);

/* The same with those, which may take long. */
int run_load_whole(struct link *link, const char *selector, const char *basis, const char *dtype,
                   struct answer *answer, struct error *error);

#endif
