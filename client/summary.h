/* A run's document in a few sentences, for the end of `run` and the top of `show`. */
#ifndef CLIENT_SUMMARY_H
#define CLIENT_SUMMARY_H

#include <cjson/cJSON.h>

#include "client/table.h"
#include "common/vocabulary.h"

#define SAMPLED_NOTE                                                                               \
    "sampled: counts are estimates, scaled up from the part of the job that was observed"

/* Calls `print` with each line: the verdict, the shares, the change from the previous version, the
 * ranks that stand out, the top findings (or, without reasons, the largest fp32 work), the GPU's
 * part, the overhead and the blind spots. The lines hold users' text, not escaped. */
void summary_lines(const cJSON *document, void (*print)(void *context, const char *line),
                   void *context);

/* The same on standard output, with every finding. */
void summary_print(const cJSON *document, enum format format);

/* Appends "bf16 86.0%, fp32 14.0%" for one basis of a coverage, largest first. */
void summary_shares(struct buffer *out, const cJSON *coverage, const char *basis);
void summary_write_mix(struct buffer *out, const double shares[DTYPE_COUNT]);

/* The op's work on `basis`, or NaN if it takes no part in that basis. */
double summary_work_of(const cJSON *document, const cJSON *op, const char *basis);
double summary_total_work(const cJSON *document, const char *basis);

#endif
