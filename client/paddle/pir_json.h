/* Parses a PIR file one op at a time, since its whole tree would take ten times the file's size.
 * One thread. */
#ifndef CLIENT_PADDLE_PIR_JSON_H
#define CLIENT_PADDLE_PIR_JSON_H

#include <cjson/cJSON.h>

#include "common/error.h"

/* Calls `take` with each op of the main block, sub-blocks included; its failure ends the parse.
 * `rest` gets the document without those ops, and the caller deletes it even after a failure. */
int pir_json_parse(const uint8_t *bytes, size_t size, int (*take)(void *context, const cJSON *op),
                   void *context, cJSON **rest, struct error *error);

#endif
