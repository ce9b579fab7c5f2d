/* A run's document in a few sentences, for the end of `run` and the top of `show`. */
#ifndef CLIENT_SUMMARY_H
#define CLIENT_SUMMARY_H

#include <cjson/cJSON.h>

#include "client/table.h"

#define SAMPLED_NOTE                                                                               \
    "sampled: counts are estimates, scaled up from the part of the job that was observed"

/* Calls `print` with each line: the verdict, the shares, the change from the previous version, the
 * ranks that stand out, the top findings (or, without reasons, the largest fp32 work), the GPU's
 * part, the overhead and the blind spots. The lines hold users' text, not escaped. */
void summary_lines(const cJSON *document, void (*print)(void *context, const char *line),
                   void *context);

/* The same on standard output, with every finding. */
void summary_print(const cJSON *document, enum format format);

#endif
