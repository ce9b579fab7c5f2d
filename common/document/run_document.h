/* Reads a run's document that comes from outside: an export, or an import. Any thread.
 *
 * Members that it does not know are kept and not checked. The tables in run_shape.c say which
 * members must be there; any other may be null or missing. */
#ifndef COMMON_DOCUMENT_RUN_DOCUMENT_H
#define COMMON_DOCUMENT_RUN_DOCUMENT_H

#include <cjson/cJSON.h>

#include "common/error.h"

#define RUN_FORMAT_FAMILY "ampprof.run/"
#define RUN_FORMAT RUN_FORMAT_FAMILY "1"

/* Parses as json_parse_exact does, and checks. The caller deletes `*document`. On failure it is
 * NULL, and the error, -EINVAL, names the line or the member at fault. */
int run_document_parse(const char *json, cJSON **document, struct error *error);

#endif
