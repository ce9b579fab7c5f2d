/* One finding, and what is known of the run that it is about. Plain values; strings are borrowed.
 */
#ifndef DAEMON_FINDINGS_FINDING_H
#define DAEMON_FINDINGS_FINDING_H

#include "common/measure_by.h"
#include "daemon/findings/parts.h"

struct finding {
    struct part heaviest; /* its cause is the finding's */
    struct parts parts;   /* in the order of their causes' modules; none if it is from GPU rows */
    struct amounts amounts;
    enum basis basis;
    double share;
};

struct run_traits {
    bool is_mixed;    /* some op computed in low precision */
    bool entered_amp; /* it entered an autocast region */
    bool is_paddle;
    const char *low; /* its low-precision dtype, for sentences */
    double steps;    /* NaN if not known */
};

#endif
