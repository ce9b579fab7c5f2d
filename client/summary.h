/* A run's document in a few sentences, for the end of `run` and the top of `show`. */
#ifndef CLIENT_SUMMARY_H
#define CLIENT_SUMMARY_H

#include <cjson/cJSON.h>

#include "common/buffer.h"

/* Calls `print` with each line: the verdict, the shares, the largest fp32 work, the GPU's part and
 * the blind spots. The lines hold users' text, not escaped. */
void summary_lines(const cJSON *document, void (*print)(void *context, const char *line),
                   void *context);

/* Appends "bf16 86.0%, fp32 14.0%" for one basis of a coverage, largest first. */
void summary_shares(struct buffer *out, const cJSON *coverage, const char *basis);

/* The op's work on `basis`, or NaN if it takes no part in that basis. */
double summary_work_of(const cJSON *document, const cJSON *op, const char *basis);
double summary_total_work(const cJSON *document, const char *basis);

#endif
