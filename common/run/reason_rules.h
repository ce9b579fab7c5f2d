/* For each reason: its kind, and when it is worth a finding. Constant data. */
#ifndef COMMON_RUN_REASON_RULES_H
#define COMMON_RUN_REASON_RULES_H

#include "common/run/run.h"

/* Whether the reason is a finding in a run in which no op computed in low precision. */
enum without_amp { NEVER, IF_AMP_WAS_ENTERED, ALWAYS };

/* What one fault takes in. */
enum reach {
    REACH_OP,     /* the ops at one line */
    REACH_LINE,   /* whatever a `with` at one line encloses */
    REACH_MODULE, /* whole modules, at any line: the fault is in how they are called */
    REACH_COUNT
};

struct reason_rule {
    /* The least share of the run that makes a finding, or 0 for none: for a group with matmul, conv
     * or attention work, and for one without. */
    double least_with_flops, least_without_flops;
    enum reach reach;
    enum without_amp without_amp;
    enum finding_kind kind;
    bool shows_in_traces; /* the ops of a trace with shapes tell it */

    /* For a reason that only values show (common/model/health.h). */
    bool is_symptom;
    int basis;
    double least_affected;
};

extern const struct reason_rule reason_rules[REASON_COUNT];

/* Whether the run is a trace whose ops would show this reason, and stand for most of its work. */
bool trace_can_show(const struct run *run, enum reason reason);

/* What remedies call the run's low precision. */
const char *run_low_dtype_name(const struct run *run);

/* Puts the costlier of two findings first: by their shares of time, which may be NaN, and then by
 * their own. */
int costs_compare(double a_time, double a_share, double b_time, double b_share);

/* For qsort of findings that have no place. */
int finding_larger_first(const void *left, const void *right);

#endif
