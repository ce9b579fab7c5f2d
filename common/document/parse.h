/* Parses JSON and loses nothing: cJSON alone rounds 64-bit counts and cuts a string at \u0000.
 * Any thread. */
#ifndef COMMON_DOCUMENT_PARSE_H
#define COMMON_DOCUMENT_PARSE_H

#include <cjson/cJSON.h>

#include "common/error.h"

/* The numbers of `*root` are raw, as they were written; read them with read.h. The caller deletes
 * it. On failure it is NULL, and the error, -EINVAL, gives the line. */
int json_parse_exact(const char *text, cJSON **root, struct error *error);

#endif
