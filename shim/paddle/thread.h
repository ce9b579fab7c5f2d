/* What the hooks read of a thread's state for every op.
 *
 * Paddle's own code empties the caches and the branch predictor between two ops, so each line of
 * memory and each call that a hook adds is paid for in full. This state therefore shares a line,
 * and the headers of its owners read it inline. Use it only through those. */
#ifndef SHIM_PADDLE_THREAD_H
#define SHIM_PADDLE_THREAD_H

#include "shim/attributes.h"
#include "shim/sites/trail.h"

/* In Paddle's codes. All zeros where auto_cast had no say. */
struct amp_settings {
    int32_t level, dtype;
};

enum call_mode { CALL_EAGER, CALL_STATIC };

struct paddle_thread {
    /* call.h */
    _Alignas(64) const struct paddle_op *waiting; /* for its shapes; may be NULL */
    bool is_sampled, is_timed;

    /* programs.h */
    bool wants_context, op_is_due;

    /* script.h */
    bool lacks_gradients, is_calling;
    bool is_judged, is_in_optimizer; /* the second is the verdict on the last no_grad region */

    bool holds_sample;             /* sampler.h */
    struct amp_settings decision;  /* amp.h */
    unsigned backward_depth;       /* phase.h */
    struct walker walker;          /* call.h; what a usual op needs of it is still in the line */
    uint64_t running_node;         /* sampler.h */
    struct program_op *program_op; /* programs.h; the latest, or NULL in the legacy tracer */
    const char *equation;          /* call.h; of the einsum that waits */
};

extern THREAD_LOCAL struct paddle_thread paddle_thread;

#endif
