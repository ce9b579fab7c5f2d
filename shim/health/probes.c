#include "shim/health/probes.h"

#include "common/base/user_spelling.h"
#include "common/env/job_env.h"
#include "shim/attributes.h"
#include "shim/health/record.h"
#include "shim/sites/samples.h"

enum { FIRST_STEPS = 2, STEPS_AFTER_ALARM = 3, ALARM_DISTANCE_MIN = 4 };

static enum watch_mode mode;

static PER_JOURNAL struct probes {
    _Atomic uint64_t probed_step, search_until, next_alarm, alarm_distance;
} probes;

void probes_prepare(void) {
    int asked = typed_find(watch_mode_names, WATCH_MODE_COUNT, job_env_get(ENV_PROBE));
    mode = asked < 0 ? WATCH_AUTO : asked;
}

bool probes_are_allowed(void) {
    return mode != WATCH_OFF;
}

enum search probes_saw_op(void) {
    const uint64_t step = health_step();
    if (probes.probed_step != step && atomic_exchange(&probes.probed_step, step) != step &&
        samples_lock()) {
        health_add(HEALTH_PROBED_STEPS, 1);
        samples_unlock();
    }
    if (mode == WATCH_ALWAYS)
        sampling_keep_on();
    return mode == WATCH_ALWAYS || step <= probes.search_until ? SEARCH_ALL
           : step <= FIRST_STEPS                               ? SEARCH_TRAINING
                                                               : SEARCH_NOTHING;
}

static void search_until(uint64_t step) {
    if (step > probes.search_until)
        probes.search_until = step;
    sampling_keep_on();
}

void probes_raise_alarm(bool is_news) {
    const uint64_t step = health_step();
    if (mode == WATCH_OFF || (step < probes.next_alarm && !is_news))
        return;
    probes.alarm_distance = 2 * probes.alarm_distance + ALARM_DISTANCE_MIN;
    probes.next_alarm = step + probes.alarm_distance;
    search_until(step + STEPS_AFTER_ALARM);
}

void probes_search_now(void) {
    search_until(health_step());
}

void probes_saw_step(void) {
    if (mode == WATCH_ALWAYS || health_step() <= probes.search_until)
        sampling_want_step();
}
