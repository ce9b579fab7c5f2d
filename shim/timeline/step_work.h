/* The matmul, conv and attention work of one step, as what the journal's rows have gained. So it is
 * the same for eager ops, compiled graphs and replays, and costs an op nothing. One thread at a
 * time.
 */
#ifndef SHIM_TIMELINE_STEP_WORK_H
#define SHIM_TIMELINE_STEP_WORK_H

#include "common/format/journal.h"

/* Only training has the first, which therefore tells a change most surely. */
enum work_kind { WORK_BACKWARD, WORK_WITH_GRADIENTS, WORK_WITHOUT_GRADIENTS, WORK_KIND_COUNT };

struct step_work {
    double calls[WORK_KIND_COUNT][DTYPE_COUNT], flops[WORK_KIND_COUNT][DTYPE_COUNT];
};

/* Gives the work since the last call, and returns whether there was any. */
bool step_work_take(const struct journal *journal, struct step_work *work);

#endif
