/* What kinds of data a run's document has, and what its rows tell. Any thread. */
#ifndef COMMON_DOCUMENT_RUN_TRAITS_H
#define COMMON_DOCUMENT_RUN_TRAITS_H

#include <cjson/cJSON.h>

#include "common/base.h"

/* Whether the run was searched for findings, so that having none means something. */
bool run_is_located(const cJSON *document);

/* Whether any of its work is known to be in a module. */
bool run_names_modules(const cJSON *document);

/* Whether it is known in which modules its findings are, or would be. */
bool run_places_findings(const cJSON *document);

/* Whether steps were left out, so that its counts are scaled estimates. */
bool run_is_sampled(const cJSON *document);

/* Whether its headline coverage is scaled up from a part, of its steps or of its GPU time. */
bool run_coverage_is_estimate(const cJSON *document);

/* Whether any op computed in low precision. */
bool run_has_low_precision(const cJSON *document);

/* False for a module's backward ops that have no FLOPs. Autograd casts and sums gradients there in
 * dtypes that the modules around it decide, and the rest only mirrors the forward pass. */
bool row_is_typical_of_module(const cJSON *row);

#endif
