/* A comparison in one sentence. Any thread. */
#ifndef COMMON_DOCUMENT_COMPARE_VERDICT_H
#define COMMON_DOCUMENT_COMPARE_VERDICT_H

#include <cjson/cJSON.h>

#include "common/buffer.h"

/* Appends it to `out`, from the comparison's other members. It holds users' text, not escaped. */
void compare_write_verdict(const cJSON *comparison, struct buffer *out);

#endif
