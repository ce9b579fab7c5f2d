/* Runs as the commands name them: stored ones, and exports in files. */
#ifndef CLIENT_RUN_FILE_H
#define CLIENT_RUN_FILE_H

#include "client/link.h"

/* Reads and checks an export. Free the answer even after a failure. */
int run_file_read(const char *path, struct answer *answer, struct error *error);

/* Gives the document of RUN, measured by `basis` and `dtype`, which may be NULL. `link` starts as
 * {0}, and is set up only if the daemon is needed. Free the answer even after a failure. */
int run_load(struct link *link, const char *selector, const char *basis, const char *dtype,
             struct answer *answer, struct error *error);

#endif
