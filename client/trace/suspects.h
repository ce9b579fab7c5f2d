/* The findings that the ops of a trace can support. They have the thresholds and the remedies of a
 * live run's, but no module or line. Start from {0}; there is nothing to free. One thread. */
#ifndef CLIENT_TRACE_SUSPECTS_H
#define CLIENT_TRACE_SUSPECTS_H

#include "client/trace/recording.h"
#include "common/run/remedies.h"
#include "common/run/run.h"

/* The forward matmuls, convolutions and attention that have one reason. */
struct suspect {
    char op[ROW_NAME_MAX + 1]; /* to blame for the heaviest call */
    struct wording wording;    /* of that call, with the details of all */
    double heaviest_flops;
    struct coverage work;
};

struct suspects {
    struct suspect of[REASON_COUNT];
};

/* Takes each counted op. `attention` is the enclosing op of that class, if it was given inputs in
 * low precision; else NULL. The key's device is constant text. */
void suspects_add(struct suspects *suspects, const struct row_key *key, const struct call *call,
                  const struct call *attention, double time_ns);

/* Adds the findings to a run that has its rows and facts. */
void suspects_judge(const struct suspects *suspects, struct run *run);

#endif
