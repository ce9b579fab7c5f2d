/* Tells, from the calls of matmul, conv and attention ops in each step, when the precision changes.
 *
 * Calls must move: one dtype has fewer than in any of the usual steps, and another has more. Longer
 * inputs change no calls, and an evaluation only adds some. The move must also last, and for longer
 * if the calls vary from step to step, or once the job has shown that it strays and comes back, as
 * a GAN does. Pure: start from {0}. */
#ifndef SHIM_TIMELINE_CHANGE_WATCH_H
#define SHIM_TIMELINE_CHANGE_WATCH_H

#include "common/model/vocabulary.h"

enum { USUAL_STEPS = 8 };

/* For each backward pass of a step, so that a short round of accumulation is no different. */
struct dtype_calls {
    float of[DTYPE_COUNT];
};

struct precision_move {
    uint64_t step; /* its first; 0 for no move */
    uint8_t from, to;
};

struct change_watch {
    struct precision_move pending; /* it has not lasted yet */
    uint64_t pending_steps, patience, usual_count;
    bool pending_varies, has_changed;
    struct dtype_calls usual[USUAL_STEPS], latest_pending;
};

/* Returns the move that has just lasted long enough, which is at least `least` steps. */
struct precision_move change_watch_step(struct change_watch *watch, uint64_t step,
                                        const struct dtype_calls *calls, uint64_t least);

/* For a step that was seen only in part. A move may begin with it, but nothing else follows from
 * it. */
void change_watch_part_of_step(struct change_watch *watch, uint64_t step,
                               const struct dtype_calls *calls);

#endif
