/* The one finding that only GPU kernels show: fp32 work that could use TF32. Any thread. */
#ifndef DAEMON_FINDINGS_TF32_H
#define DAEMON_FINDINGS_TF32_H

#include <cjson/cJSON.h>

#include "common/buffer.h"

/* Appends to `findings` a struct finding for matmuls and one for convolutions, which have separate
 * settings, if the document's GPU rows call for them. They borrow its strings. */
void tf32_find(const cJSON *document, struct buffer *findings);

#endif
