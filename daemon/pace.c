#include "daemon/pace.h"

#include <math.h>

/* A sender has one report under way, so a round of all senders lasts an interval and a wait. With
 * this factor an overloaded daemon keeps the wait, which queries share, to a fifth of the round. */
static const double INTERVAL_PER_WAIT = 4;
static const double HALF_LIFE_MS = 3000;

uint32_t pace_interval(struct pace *pace, int64_t now_ms, int64_t waited_ms) {
    double faded = pace->wait_ms * exp2((double)(pace->at_ms - now_ms) / HALF_LIFE_MS);
    *pace = (struct pace){fmax(faded, (double)waited_ms), now_ms};
    return (uint32_t)fmin(fmax(INTERVAL_PER_WAIT * pace->wait_ms, PACE_USUAL_MS), PACE_SLOWEST_MS);
}
