/* Reads a text file as editors and shells save it: UTF-8 with or without a byte order mark, or
 * UTF-16 with one, which PowerShell's redirection writes. It also knows the files that people pass
 * in its place by mistake. */
#ifndef CLIENT_BASE_TEXT_FILE_H
#define CLIENT_BASE_TEXT_FILE_H

#include "common/base/buffer.h"
#include "common/base/error.h"

enum { TEXT_FILE_MAX = 256 << 20 };

#define UTF8_MARK "\xEF\xBB\xBF"

/* Whether the text starts with the byte order mark of UTF-8 or of UTF-16. */
bool text_file_has_mark(const char *text);

/* Fills `bytes`, an empty buffer, from a file or a pipe. The error does not name the path. */
int text_file_read(const char *path, struct buffer *bytes, struct error *error);

/* Turns `bytes` into UTF-8 with no mark and no NUL. It does not check text that is UTF-8 already.
 */
int text_file_decode(struct buffer *bytes, struct error *error);

/* A clause such as "it is a zip archive", judged by the file's start; NULL for any other file. */
const char *foreign_file_explain(const struct buffer *head);

#endif
