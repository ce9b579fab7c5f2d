/* What surrounds a comparison: why it may mislead, and what changed around the model.
 * Each function takes runs' documents, and appends to a JSON array. Any thread. */
#ifndef COMMON_DOCUMENT_COMPARE_CONTEXT_H
#define COMMON_DOCUMENT_COMPARE_CONTEXT_H

#include <cjson/cJSON.h>

#include "common/measure_by.h"

/* The kinds of warning. Work may be missing: */
#define WARNING_INCOMPLETE "incomplete"
#define WARNING_STATUS "status"
/* The runs are not alike: */
#define WARNING_DEVICE "device"
#define WARNING_FRAMEWORK "framework"
#define WARNING_STATIC "static"
/* The measure is rough: */
#define WARNING_RANKS "ranks"
#define WARNING_SAMPLED "sampled"
#define WARNING_BASIS "basis"

/* `by` is what the user asked for. On the basis of GPU time, this includes warn_about_gpu. */
void warn_about_run(const cJSON *document, struct measure_by by, cJSON *warnings);
void warn_about_gpu(const cJSON *document, cJSON *warnings);
void warn_about_pair(const cJSON *a, const cJSON *b, cJSON *warnings);

void list_environment_changes(const cJSON *a, const cJSON *b, cJSON *changes);

#endif
