/* How one op's dtypes changed from one run to another. Plain values: any thread. */
#ifndef COMMON_COMPARE_OP_CHANGE_H
#define COMMON_COMPARE_OP_CHANGE_H

#include "common/model/measure_by.h"

/* In the order in which they deserve attention. */
enum op_change {
    OP_WIDENED,
    OP_NARROWED,
    OP_SWITCHED,
    OP_ADDED,
    OP_REMOVED,
    OP_SAME,
    OP_CHANGE_COUNT
};

extern const char *const op_change_names[OP_CHANGE_COUNT];

/* The last row is the sum of the others, and of what has no phase. */
enum { ALL_PHASES = PHASE_COUNT };
struct tally {
    double of[PHASE_COUNT + 1][DTYPE_COUNT];
};

/* What an op did in one run. */
struct op_use {
    bool ran;
    double steps;       /* the run's; NaN if not known */
    bool is_estimate;   /* its counts are scaled up from samples */
    struct tally calls; /* by the op's dtype */
    struct tally work;  /* on the basis; for GPU time, by its kernels' dtypes */
    double time_ns;     /* 0 if it is not known */
};

struct op_pair {
    const struct op_use *a, *b;
    enum op_class op_class;
    int basis; /* an enum basis, or negative for none */
};

double dtypes_total(const double amounts[DTYPE_COUNT]);

/* Adds what the op did in one place to what it did in others, in the same run. */
void op_use_add(struct op_use *sum, const struct op_use *part);

enum op_change op_change_overall(const struct op_pair *pair);

/* Added or removed, if the op has this phase in only one of the runs. */
enum op_change op_change_in_phase(const struct op_pair *pair, enum phase phase);

/* Whether people would want to be told. Casts, copies and views only follow the ops around them. */
bool op_change_is_notable(enum op_change change, enum op_class op_class);

#endif
