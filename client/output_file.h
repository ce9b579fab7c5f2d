/* Sends standard output to a file, which is replaced whole or not at all.
 *
 * The output goes to a temporary file beside it, and output_file_commit gives that its name. A
 * device or a pipe is written directly. Standard output stays redirected until the process ends. */
#ifndef CLIENT_OUTPUT_FILE_H
#define CLIENT_OUTPUT_FILE_H

#include <limits.h>

#include "common/error.h"

struct output_file {
    const char *path;         /* as the user gave it */
    char target[PATH_MAX];    /* with its links followed */
    char temporary[PATH_MAX]; /* empty if there is none */
};

/* After a success, call one of the other two. */
int output_file_open(struct output_file *file, const char *path, struct error *error);
int output_file_commit(struct output_file *file, struct error *error);
void output_file_abandon(struct output_file *file);

#endif
