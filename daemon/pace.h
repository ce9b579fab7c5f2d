/* How long senders should wait between reports, from how long reports wait in the daemon.
 * Start from {0}. One thread at a time. Times are on the steady clock. */
#ifndef DAEMON_PACE_H
#define DAEMON_PACE_H

#include "common/base.h"

enum { PACE_USUAL_MS = 1000, PACE_SLOWEST_MS = 30000 };

struct pace {
    double wait_ms; /* the longest recent wait, fading */
    int64_t at_ms;
};

/* Notes that a report has waited this long for its answer, and gives the interval to ask for. */
uint32_t pace_interval(struct pace *pace, int64_t now_ms, int64_t waited_ms);

#endif
