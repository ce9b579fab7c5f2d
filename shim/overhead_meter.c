#include "shim/overhead_meter.h"

#include <pthread.h>
#include <time.h>

#include "shim/attributes.h"
#include "shim/processor/processor.h"
#include "shim/recorder.h"

enum {
    READING_CYCLES = 30,       /* what it takes to read the clock */
    SAMPLE_MAX_CYCLES = 20000, /* a thread that took longer was put off its core */
    SPAN_MAX_CYCLES = 1000000,
    PUBLISH_CYCLES = 1 << 29, /* some tenths of a second */
};

THREAD_LOCAL unsigned meter_countdown;

static struct {
    _Atomic uint64_t cycles, ns;
    uint64_t first_cycle;
    double first_wall_ns;
    _Atomic uint64_t published_at;
    struct meter_reading at_attach, after_start;
    atomic_flag start_is_ending;
    atomic_bool start_has_ended, is_steady;
} meter;

uint64_t meter_now(void) {
    return processor_cycles();
}

static double clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void meter_restart(void) {
    meter.first_cycle = meter_now();
    meter.first_wall_ns = clock_ns(CLOCK_MONOTONIC);
    meter.cycles = meter.ns = 0;
    meter.published_at = meter.first_cycle;
    meter.at_attach = meter_read();
    meter.start_has_ended = meter.is_steady = false;
    atomic_flag_clear(&meter.start_is_ending);
}

void meter_prepare(void) {
    if (!meter.first_cycle && pthread_atfork(NULL, NULL, meter_restart) == 0)
        meter_restart();
}

static void publish(struct meter_reading since) {
    struct journal *journal = recorder_own_journal();
    struct meter_reading now = meter_read();
    double cost_ns = now.cost_ns - since.cost_ns, busy_ns = meter_busy_ns(since, now);
    if (!journal || cost_ns <= 0 || busy_ns <= 0)
        return;
    /* Several threads together can pay more than the time that passed. */
    journal_set(journal, &journal->header->overhead_ns,
                (uint64_t)(cost_ns < busy_ns ? cost_ns : busy_ns));
    journal_set(journal, &journal->header->measured_ns, (uint64_t)busy_ns);
}

static void publish_if_due(uint64_t now) {
    if ((int64_t)(now - meter.published_at) < PUBLISH_CYCLES)
        return;
    KEEP_ERRNO;
    meter.published_at = now;
    meter.is_steady = meter.start_has_ended;
    publish(meter.is_steady ? meter.after_start : meter.at_attach);
}

void meter_add_span(uint64_t started, double weight) {
    uint64_t now = meter_now(), cycles = now - started;
    if (cycles > READING_CYCLES && cycles < (weight > 1 ? SAMPLE_MAX_CYCLES : SPAN_MAX_CYCLES))
        meter.cycles += (uint64_t)((double)(cycles - READING_CYCLES) * weight);
    publish_if_due(now);
}

void meter_add_ns(uint64_t cost_ns) {
    meter.ns += cost_ns;
    publish_if_due(meter_now());
}

struct meter_reading meter_read(void) {
    double wall_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t elapsed = meter_now() - meter.first_cycle;
    double ns_per_cycle = elapsed ? (wall_ns - meter.first_wall_ns) / (double)elapsed : 0;
    return (struct meter_reading){(double)meter.cycles * ns_per_cycle + (double)meter.ns, wall_ns,
                                  clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
}

double meter_busy_ns(struct meter_reading from, struct meter_reading to) {
    double wall_ns = to.wall_ns - from.wall_ns, cpu_ns = to.cpu_ns - from.cpu_ns;
    return wall_ns < cpu_ns ? wall_ns : cpu_ns;
}

void meter_leave_out_start(void) {
    if (atomic_flag_test_and_set(&meter.start_is_ending))
        return;
    meter.after_start = meter_read();
    meter.published_at = meter_now();
    meter.start_has_ended = true;
}

/* Python's shutdown would only thin out a steady figure. */
void meter_finish(void) {
    if (meter.first_cycle && !meter.is_steady)
        publish(meter.at_attach);
}
