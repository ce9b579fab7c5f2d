/* Why a Paddle op ran in fp32 or fp64, from what was seen as it ran. samples.h says when. */
#ifndef SHIM_PADDLE_REASONS_H
#define SHIM_PADDLE_REASONS_H

#include "shim/paddle/amp.h"
#include "shim/sites/lasting_texts.h"
#include "shim/sites/samples.h"

enum { FACT_TENSORS = 4 };

struct paddle_facts {
    const struct paddle_op *op;
    const struct traced_place *made; /* by a program's record; may be NULL */
    struct amp_settings amp;
    struct paddle_backends backends;
    uint8_t result_dtype;
    bool is_static;
    bool is_followed; /* by another op in the same call from Python, for which it works */
    bool job_has_multiplied;
    bool takes_parameter;
    uint64_t inputs[FACT_TENSORS], outputs[FACT_TENSORS]; /* numbers for tensors, up to a 0 */
};
_Static_assert(sizeof(struct paddle_facts) <= SAMPLE_FACTS_SIZE, "the facts must fit a sample");

sample_explain paddle_explain;

#endif
