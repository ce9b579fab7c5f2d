/* Judges a round of updates (updates.h) as a whole, since what makes up for a loss may come before
 * or after it. Tensors are told apart by their values, which copies and casts up share.
 * Only for judges. */
#ifndef SHIM_HEALTH_UPDATE_ROUNDS_H
#define SHIM_HEALTH_UPDATE_ROUNDS_H

#include "shim/health/looks.h"

/* The traits of a look: how its op changes or combines two tensors, and what the first is. */
enum update_traits {
    /* One of these, if it updates the first in place. */
    UPDATE_ADDS = 1 << 0,       /* a multiple of the operand, or a step that it drives */
    UPDATE_APPROACHES = 1 << 1, /* the operand */
    UPDATE_COPIES = 1 << 2,
    /* Whether or not it does. */
    UPDATE_SUMS = 1 << 3,      /* its result may then be copied over the first */
    UPDATE_SUBTRACTS = 1 << 4, /* it may find what an update lost */

    UPDATE_OF_WEIGHT = 1 << 5, /* for sure; with neither of these two, it may be one */
    UPDATE_OF_AVERAGE = 1 << 6,
    UPDATE_DIVIDES = 1 << 7, /* as Adam does, whose rate then holds its correction for bias */
};

static inline bool updates_in_place(unsigned traits) {
    return traits & (UPDATE_ADDS | UPDATE_APPROACHES | UPDATE_COPIES);
}

/* The look's `number` is its rate. `result` is NULL unless it updates in place. */
void rounds_add(const struct look *look, const struct reading *first, const struct reading *operand,
                const struct reading *result);

void rounds_add_noise(size_t count);

/* The scaler has skipped the step. */
void rounds_skip(void);

/* The round stands for so many backward passes; with 0 it is left out. */
void rounds_end(double passes, uint64_t step);

#endif
