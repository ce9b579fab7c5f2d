/* Reads a text file as editors and shells save it: UTF-8 with or without a byte order mark, or
 * UTF-16 or UTF-32, which PowerShell's redirection writes. */
#ifndef CLIENT_TEXT_FILE_H
#define CLIENT_TEXT_FILE_H

#include "common/buffer.h"
#include "common/error.h"

enum { TEXT_FILE_MAX = 256 << 20 };

/* Fills `bytes`, an empty buffer, from a file or a pipe. The error does not name the path. */
int text_file_read(const char *path, struct buffer *bytes, struct error *error);

/* Turns `bytes` into UTF-8 with no mark and no NUL. It does not check text that is UTF-8 already.
 */
int text_file_decode(struct buffer *bytes, struct error *error);

#endif
