/* Which findings of two runs are the same ones. Lines play no part, as any edit moves them.
 * The documents are borrowed. The cost is n log n in the findings' modules. Any thread. */
#ifndef COMMON_DOCUMENT_COMPARE_FINDINGS_H
#define COMMON_DOCUMENT_COMPARE_FINDINGS_H

#include <cjson/cJSON.h>

#include "common/error.h"

/* A compared finding's "change". */
#define FINDING_NEW "new"
#define FINDING_FIXED "fixed"
#define FINDING_SAME "same"

/* Fills the array that is a comparison's "findings". */
int compare_findings(const cJSON *a, const cJSON *b, cJSON *findings, struct error *error);

bool finding_has_change(const cJSON *finding, const char *change);
size_t findings_count(const cJSON *findings, const char *change);

/* Calls `visit` with each whole path of a finding's modules, or once with NULL if it has none,
 * until that returns true. Returns whether it did. */
bool finding_any_module(const cJSON *finding, bool (*visit)(void *context, const char *module),
                        void *context);

#endif
