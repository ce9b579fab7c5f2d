/* Sorts a job's periods into kinds by their mix of ops, and adds to the journal, for each period
 * that was left out, what a counted one of its kind did. An evaluation is thereby never taken for
 * training, however rare it is. One thread at a time. The memory is reserved once. */
#ifndef SHIM_BUDGET_STEP_KINDS_H
#define SHIM_BUDGET_STEP_KINDS_H

#include "common/format/journal.h"

enum { MIX_BITS = 6, MIX_BUCKETS = 1 << MIX_BITS };

struct period {
    uint64_t ticks; /* above 0 */
    uint32_t by_op[MIX_BUCKETS];
    bool is_window;  /* it was cut at any op, and not at the end of a step */
    bool is_remnant; /* the exit or something unusual cut it short, so it is more of what came
                        before */
};

int kinds_create(void);

/* For a new, empty journal. */
void kinds_forget(void);

/* What the journal gains from now until kinds_add_counted is that period's work. A window holds
 * parts of passes, so a kind's windows are pooled over about `pooled_ticks`. */
void kinds_begin_counting(struct journal *journal);
void kinds_add_counted(const struct period *period, struct journal *journal, uint64_t pooled_ticks);

/* The row has gained this, which is no period's work. */
void kinds_ignore(uint32_t row, uint64_t calls, const struct work *work);

void kinds_add_left_out(const struct period *period);

/* Whether the next period is likely to be of a kind that has been counted too little. */
bool kinds_expect_unsampled(void);

/* Adds the work that is owed; not during a counted period. A kind that has never been counted goes
 * on waiting, unless `is_last`: then the one most like it stands in. */
void kinds_settle(struct journal *journal, bool is_last);

#endif
