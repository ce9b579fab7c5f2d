#include "shim/steps.h"

#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/graphs/captures.h"
#include "shim/health/health.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/timeline/hardware.h"
#include "shim/timeline/op_times.h"
#include "shim/timeline/timeline.h"

/* Threads that each train a model keep their cycles apart. */
static THREAD_LOCAL struct {
    int64_t next_pass;
    bool awaits_update, has_updated;
} thread;

/* A backward pass on an accelerator runs on the autograd engine's own threads, which never update.
 * Theirs are left here for whichever thread does. */
static atomic_bool unclaimed_backward;

static atomic_uint backward_count, backward_count_at_step;
static PER_BLOCK atomic_uint latest_cycle, longest_cycle; /* in backward passes */
static PER_JOURNAL atomic_bool updates_missing;
atomic_bool steps_await_forward;
void (*steps_on_doubling)(void);

/* A compiled optimizer cannot be seen. If it takes over from one that could, the count stands still
 * while backward passes go on. Each false alarm doubles the threshold, so there are few notes. */
static void check_for_missing_updates(unsigned open_passes) {
    unsigned longest = longest_cycle;
    if (longest && open_passes > 2 * longest && !atomic_exchange(&updates_missing, true))
        recorder_note(NOTE_UPDATES_MISSING, "1");
}

static void start_backward(void) {
    health_saw_backward();
    thread.awaits_update = true;
    if (!thread.has_updated)
        unclaimed_backward = true;
    unsigned at_step = backward_count_at_step;
    check_for_missing_updates(++backward_count - at_step);
}

void steps_saw_backward(int64_t pass) {
    if (USUALLY(pass < thread.next_pass))
        return;
    /* A script that spawns its own ranks sets RANK after the framework has loaded. */
    if (thread.next_pass == 0)
        recorder_refresh_rank();
    thread.next_pass = pass + 1;
    if (captures_take_event(EVENT_BACKWARD))
        backward_count++; /* by which phases and reasons tell one pass from the next */
    else
        start_backward();
}

unsigned steps_backward_count(void) {
    return backward_count;
}

bool steps_is_update_due(void) {
    return backward_count != backward_count_at_step;
}

static void end_cycle(void) {
    unsigned at_step = backward_count_at_step, count = backward_count;
    backward_count_at_step = count;
    atomic_store_explicit(&latest_cycle, count - at_step, memory_order_relaxed);
    if (count - at_step > longest_cycle)
        longest_cycle = count - at_step;
    if (atomic_exchange(&updates_missing, false))
        recorder_note(NOTE_UPDATES_MISSING, "0");
}

static void begin_next_step(void) {
    const uint64_t started = meter_now();
    timeline_saw_step(latest_cycle, !budget_left_out_of_step());
    const struct journal *journal = recorder_journal();
    const uint64_t step = journal ? journal->header->steps : 0;
    if (step == 1)
        hardware_note();
    if (steps_on_doubling && !(step & (step - 1)))
        steps_on_doubling();
    op_times_saw_step();
    health_saw_step();
    sampling_saw_step();
    budget_saw_step();
    meter_add_span(started, 1);
}

void steps_saw_update(bool inside_backward) {
    if (RARELY(captures_are_open()) &&
        captures_take_event(inside_backward ? EVENT_UPDATE_IN_BACKWARD : EVENT_UPDATE)) {
        if (!inside_backward && steps_is_update_due())
            sampling_saw_step();
        backward_count_at_step = backward_count;
        return;
    }
    bool ends_cycle = (RARELY(unclaimed_backward) && atomic_exchange(&unclaimed_backward, false)) ||
                      thread.awaits_update;
    thread.awaits_update = false;
    thread.has_updated = true;
    if (USUALLY(!ends_cycle))
        return;
    end_cycle();
    if (!inside_backward || !atomic_exchange(&steps_await_forward, true))
        recorder_count_step();
    if (!inside_backward)
        begin_next_step();
}

/* The rest of the backward pass belonged to the step, and needed the samples of its forward pass.
 */
void steps_end_wait(void) {
    if (atomic_exchange(&steps_await_forward, false))
        begin_next_step();
}

void steps_replay(enum step_event event) {
    if (event == EVENT_FORWARD)
        steps_saw_forward();
    else if (event == EVENT_BACKWARD)
        start_backward();
    else
        steps_saw_update(event == EVENT_UPDATE_IN_BACKWARD);
}
