#include "shim/timeline/change_watch.h"

#include <string.h>

enum { PATIENCE_PER_STRAY_STEP = 4, LEAST_IF_CALLS_VARY = 16 };

static struct precision_move find_move(const struct change_watch *watch, uint64_t step,
                                       const struct dtype_calls *calls) {
    struct precision_move move = {step, 0, 0};
    const size_t count = watch->usual_count < USUAL_STEPS ? watch->usual_count : USUAL_STEPS;
    if (!count || memcmp(calls, &watch->usual[0], sizeof *calls) == 0) // NOLINT: the usual case
        return (struct precision_move){0};
    float largest_loss = 0, largest_gain = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        float least = watch->usual[0].of[dtype], most = least;
        for (size_t i = 1; i < count; i++) {
            const float usual = watch->usual[i].of[dtype];
            least = usual < least ? usual : least;
            most = usual > most ? usual : most;
        }
        if (least - calls->of[dtype] > largest_loss) {
            largest_loss = least - calls->of[dtype];
            move.from = (uint8_t)dtype;
        } else if (calls->of[dtype] - most > largest_gain) {
            largest_gain = calls->of[dtype] - most;
            move.to = (uint8_t)dtype;
        }
    }
    return largest_loss > 0 && largest_gain > 0 ? move : (struct precision_move){0};
}

/* As where tokens are routed to experts. A few steps may then move by chance. */
static bool calls_vary(const struct change_watch *watch, const struct dtype_calls *calls) {
    const uint8_t from = watch->pending.from;
    bool vary = watch->pending_varies ||
                (watch->pending_steps && calls->of[from] != watch->latest_pending.of[from]);
    for (size_t i = 1; i < watch->usual_count && i < USUAL_STEPS; i++)
        vary |= watch->usual[i].of[from] != watch->usual[0].of[from];
    return vary;
}

struct precision_move change_watch_step(struct change_watch *watch, uint64_t step,
                                        const struct dtype_calls *calls, uint64_t least) {
    const struct precision_move move = find_move(watch, step, calls);
    if (!move.step || !watch->pending.step || move.from != watch->pending.from) {
        if (PATIENCE_PER_STRAY_STEP * watch->pending_steps > watch->patience)
            watch->patience = PATIENCE_PER_STRAY_STEP * watch->pending_steps;
        /* Or the usual steps would narrow down to the commonest. */
        if (watch->pending_varies)
            watch->usual[watch->usual_count++ % USUAL_STEPS] = watch->latest_pending;
        watch->pending_varies = false;
        watch->pending = move;
        watch->pending_steps = 0;
    }
    if (!move.step) {
        watch->usual[watch->usual_count++ % USUAL_STEPS] = *calls;
        return move;
    }
    watch->pending_varies = calls_vary(watch, calls);
    watch->latest_pending = *calls;
    if (++watch->pending_steps < least || watch->pending_steps < watch->patience ||
        (watch->pending_varies && watch->pending_steps < LEAST_IF_CALLS_VARY))
        return (struct precision_move){0};
    /* What the job did in its first step or two was no precision of its own. */
    const bool is_change = watch->has_changed || watch->usual_count >= least;
    const struct precision_move lasted = watch->pending;
    *watch = (struct change_watch){
        .patience = watch->patience, .usual_count = 1, .has_changed = true, .usual = {*calls}};
    return is_change ? lasted : (struct precision_move){0};
}

void change_watch_part_of_step(struct change_watch *watch, uint64_t step,
                               const struct dtype_calls *calls) {
    if (!watch->pending.step)
        watch->pending = find_move(watch, step, calls);
}
