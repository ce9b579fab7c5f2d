/* How long a run's steps take, from its timeline. Any thread. */
#ifndef COMMON_RUN_STEP_TIME_H
#define COMMON_RUN_STEP_TIME_H

#include "common/run/run.h"

/* The quartiles, in seconds, without the first step. NaN if there is no other. */
struct step_time {
    double quick, usual, slow;
};

struct step_time run_step_time(const struct run *run);

/* How many steps a point of the timeline covers. */
static inline int64_t point_steps(point_list timeline, const struct timeline_point *point) {
    return point->step - (point > timeline.items ? point[-1].step : 0);
}

#endif
