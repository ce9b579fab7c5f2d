/* Time, in milliseconds unless a name says otherwise. Any thread. */
#ifndef COMMON_BASE_CLOCK_H
#define COMMON_BASE_CLOCK_H

#include <stdatomic.h>
#include <time.h>

#include "common/base/base.h"

/* No time of day that ampprof reads or takes in is as late as this. */
#define YEAR_10000_MS INT64_C(253402300800000)

/* When a wait must end: at a time on the steady clock, or sooner if another thread says so. */
struct deadline {
    int64_t at_ms;
    const atomic_uint *cancelled; /* may be NULL */
};

/* The longest that a wait may go without looking whether its deadline was cancelled. */
enum { CANCEL_CHECK_MS = 10 };

static inline int64_t clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64_t wall_ms(void) {
    return clock_ms(CLOCK_REALTIME);
}

static inline int64_t steady_ms(void) {
    return clock_ms(CLOCK_MONOTONIC);
}

static inline uint64_t steady_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_from_ms(int64_t ms) {
    return (struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
}

static inline struct deadline deadline_in(int64_t ms) {
    return (struct deadline){.at_ms = steady_ms() + ms};
}

/* 0 once the deadline has passed or was cancelled. */
static inline int64_t deadline_left_ms(struct deadline deadline) {
    int64_t left = deadline.at_ms - steady_ms();
    return left < 0 || (deadline.cancelled && atomic_load(deadline.cancelled)) ? 0 : left;
}

#endif
