#include "common/run/step_time.h"

struct stretch {
    double seconds, steps;
};

static int compare_stretches(const void *a, const void *b) {
    return ORDER_OF(((const struct stretch *)a)->seconds, ((const struct stretch *)b)->seconds);
}

static double quantile(const struct stretch *sorted, size_t count, double steps_below) {
    for (size_t i = 0; i < count; i++)
        if ((steps_below -= sorted[i].steps) <= 0)
            return sorted[i].seconds;
    return NAN;
}

struct step_time run_step_time(const struct run *run) {
    struct stretch stretches[TIMELINE_POINTS_MAX];
    size_t count = 0;
    double steps = 0;
    FOR_EACH(point, run->timeline) {
        if (point->step == 1 || !(point->step_seconds > 0) || count == TIMELINE_POINTS_MAX)
            continue;
        stretches[count] =
            (struct stretch){point->step_seconds, (double)point_steps(run->timeline, point)};
        steps += stretches[count++].steps;
    }
    qsort(stretches, count, sizeof *stretches, compare_stretches);
    return (struct step_time){quantile(stretches, count, steps / 4),
                              quantile(stretches, count, steps / 2),
                              quantile(stretches, count, steps * 3 / 4)};
}
