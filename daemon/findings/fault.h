/* The parts behind one finding, and what is known of the run that it is about. Plain values;
 * strings are borrowed. */
#ifndef DAEMON_FINDINGS_FAULT_H
#define DAEMON_FINDINGS_FAULT_H

#include "common/model/frameworks.h"
#include "common/model/measure_by.h"
#include "daemon/findings/work_by_cause.h"

struct fault {
    struct part heaviest; /* its cause is the finding's */
    struct parts parts;   /* in the order of their causes' modules; none if it is from GPU rows */
    struct amounts amounts;
    int basis;
    double share;
    int64_t first_step; /* 0 if it is not known */
    double time_share;  /* NaN if it is not known */
};

struct run_traits {
    bool is_mixed;          /* some op computed in low precision */
    bool entered_amp;       /* it entered an autocast region */
    bool has_own_kernels;   /* so most of its FLOPs may not have been seen */
    bool saw_only_edges;    /* it has those, and no product in low precision was seen */
    bool has_unread_graphs; /* compiled ones, in which no op's reason is known */
    enum framework_id framework;
    const char *low; /* its low-precision dtype, for sentences */
    double steps;    /* NaN if not known */
    double time_ns;  /* of all its ops; 0 if not known */
};

#endif
