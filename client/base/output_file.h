/* Sends standard output to a file, which is replaced whole or not at all.
 *
 * The output goes to a temporary file beside it, and output_file_close gives that its name. A
 * device or a pipe is written directly. Standard output stays redirected until the process ends. */
#ifndef CLIENT_BASE_OUTPUT_FILE_H
#define CLIENT_BASE_OUTPUT_FILE_H

#include <limits.h>

#include "common/base/error.h"

struct output_file {
    const char *path;         /* as the user gave it */
    char target[PATH_MAX];    /* with its links followed */
    char temporary[PATH_MAX]; /* empty if there is none */
};

int output_file_open(struct output_file *file, const char *path, struct error *error);

/* Call it if the file was opened. With a `result` other than 0, it drops the output and returns
 * that. */
int output_file_close(struct output_file *file, int result, struct error *error);

#endif
