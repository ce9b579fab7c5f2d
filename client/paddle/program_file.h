/* Finds and reads a saved Paddle program, whose format is told by its content. One thread. */
#ifndef CLIENT_PADDLE_PROGRAM_FILE_H
#define CLIENT_PADDLE_PROGRAM_FILE_H

#include "client/paddle/program.h"

#define PROGRAM_HELP                                                                               \
    "PROGRAM is a legacy program (.pdmodel, __model__), a PIR program (.json), or a folder that\n" \
    "holds one.\n"

/* `path` is the file, a folder that holds one program, or the prefix that Paddle saved it under.
 * The caller frees the program even after a failure. */
int program_load(const char *path, struct program *program, struct error *error);

/* The same for a file's content, which it may change. The error's text is a clause that follows the
 * file's name. */
int program_parse(struct buffer *content, struct program *program, struct error *error);

#endif
