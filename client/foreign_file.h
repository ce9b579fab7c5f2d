/* Recognises the files that people pass by mistake to any reader. Any thread. */
#ifndef CLIENT_FOREIGN_FILE_H
#define CLIENT_FOREIGN_FILE_H

#include "common/buffer.h"

/* A clause such as "it is a zip archive", judged by the file's start; NULL for any other file. */
const char *foreign_file_explain(const struct buffer *head);

#endif
