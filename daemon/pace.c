#include "daemon/pace.h"

#include <math.h>

/* A steeper rise would let one slow write to the disk leave the data stale for long. */
static const double HARMLESS_WAIT_MS = 200, INTERVAL_PER_WAIT = 2;
static const double HALF_LIFE_MS = 3000;

uint32_t pace_interval(struct pace *pace, int64_t now_ms, int64_t waited_ms) {
    double faded = pace->wait_ms * exp2((double)(pace->at_ms - now_ms) / HALF_LIFE_MS);
    *pace = (struct pace){fmax(faded, (double)waited_ms), now_ms};
    double excess_ms = fmax(pace->wait_ms - HARMLESS_WAIT_MS, 0);
    return (uint32_t)fmin(PACE_USUAL_MS + INTERVAL_PER_WAIT * excess_ms, PACE_SLOWEST_MS);
}
