/* The marks from which a timeline is drawn. Plain values.
 *
 * A mark tells how a process stood at the end of one step, in totals since its start. So the steps
 * between any two marks are known, and thinning a timeline is only leaving marks out. A process
 * keeps them in a fixed number of slots, in no order. Journals, the wire and the database hold
 * these numbers, so never change one. */
#ifndef COMMON_MODEL_STEP_MARKS_H
#define COMMON_MODEL_STEP_MARKS_H

#include "common/model/vocabulary.h"

enum {
    MARK_SLOTS = 512,
    MARKS_ON_GRID = 440, /* the other slots are for the first, the latest and the changes */
    PRECISION_CHANGES_MAX = 32,
};

enum mark_number {
    MARK_STEP, /* from 1; 0 in a slot that is free */
    MARK_TIME_MS,
    MARK_ELAPSED_US, /* since the first step began, by a clock that nobody sets */
    MARK_LOW_FLOPS,  /* these two are a mark_number_of_flops */
    MARK_OTHER_FLOPS,
    MARK_SKIPPED_STEPS,
    MARK_LOSS_SCALE, /* as HEALTH_LOSS_SCALE */
    MARK_DTYPES,     /* a union mark_dtypes */
    MARK_NUMBER_COUNT
};

struct step_mark {
    uint64_t numbers[MARK_NUMBER_COUNT];
};

union mark_dtypes {
    uint64_t number;
    struct {
        uint8_t main;     /* the dtype of most of this step's FLOPs */
        uint8_t from, to; /* if they differ, the precision changed with this step */
    };
};

/* A timeline of so many steps has a mark at each multiple of this. */
static inline uint64_t mark_stride(uint64_t steps) {
    uint64_t stride = 1;
    while (steps / stride > MARKS_ON_GRID)
        stride *= 2;
    return stride;
}

/* A number in a journal has room for the highest 54 bits of a double. */
enum { DOUBLE_BITS_DROPPED = 10 };

union double_bits {
    double real;
    uint64_t bits;
};

static inline uint64_t mark_number_of_flops(double flops) {
    return (union double_bits){flops}.bits >> DOUBLE_BITS_DROPPED;
}

static inline double mark_flops_in(uint64_t number) {
    return (union double_bits){.bits = number << DOUBLE_BITS_DROPPED}.real;
}

#endif
