/* Probes the values of the ops that the observer counts: it searches them for NaN and Inf, and
 * reads windows of gradients and updates. The observer calls these on the op's own thread. */
#ifndef SHIM_TORCH_VALUES_OP_PROBES_H
#define SHIM_TORCH_VALUES_OP_PROBES_H

#include "shim/health/overflows.h"
#include "shim/health/updates.h"
#include "shim/torch/measure.h"

/* What is kept of one call while it runs. */
struct op_probe {
    struct look *search, *update;
    struct buffer changed; /* of struct torch_value: a list that it changes in place */
    bool reads_gradient, is_in_round;
};

/* Whether an op that is not sampled must be probed all the same. */
static inline bool op_probes_want_any_op(void) {
    const bool for_updates = atomic_load_explicit(&updates_are_watched, memory_order_relaxed);
    const bool for_flag = atomic_load_explicit(&overflows_watch_processor, memory_order_relaxed);
    return for_updates | for_flag; /* without a jump */
}

/* Whether the next op must come with all its arguments and its results, although it is not sampled.
 */
static inline bool op_probes_want_whole_op(void) {
    return RARELY(atomic_load_explicit(&updates_are_watched, memory_order_relaxed)) &&
           abi.backward_pass_id() < 0;
}

/* Returns whether the op is being searched. */
bool op_probe_begin(struct op_probe *probe, const struct torch_op *op, const struct row_key *key,
                    const struct input_summary *summary);

/* One of these two follows. `record` may be NULL, and `row` negative. */
void op_probe_end(struct op_probe *probe, const struct torch_op *op, const struct row_key *key,
                  int row, const struct torch_record *record);
void op_probe_drop(struct op_probe *probe);

#endif
