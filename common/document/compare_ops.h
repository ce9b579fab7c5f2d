/* The "ops" and "modules" of a comparison: what changed, and its part of the change in coverage.
 * One thread for each lineup. */
#ifndef COMMON_DOCUMENT_COMPARE_OPS_H
#define COMMON_DOCUMENT_COMPARE_OPS_H

#include "common/document/lineup.h"

enum { RUN_A, RUN_B, RUN_PAIR };

/* Takes a lineup of two runs that has just started, and ends it. */
int compare_ops(struct lineup *lineup, cJSON *comparison, struct error *error);

#endif
