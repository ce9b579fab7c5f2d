#include "shim/gpu/collector.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/model/notes.h"
#include "shim/gpu/buffers.h"
#include "shim/gpu/estimate.h"
#include "shim/gpu/kernels.h"
#include "shim/gpu/launches.h"
#include "shim/gpu/tracing.h"
#include "shim/graphs/captures.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/schedule.h"

enum {
    WARM_UP_SLOTS = 3,      /* with kernels in them; a short job is traced whole */
    SILENT_SLOTS_MAX = 15,  /* with launches, and no buffer asked for or returned */
    UNMATCHED_KERNELS = 200 /* with not one launch found, ids do not work with callbacks alone */
};

/* The cost is the high end of published figures. Half of the 1% that is aimed at is allowed. */
enum { COST_NS_PER_KERNEL = 4000, ALLOWED_NS_PER_MS = 5000 };

enum standing { SUBSCRIBED, RELEASED, CUPTI_FAILED };

static struct {
    struct collector_settings settings;
    struct journal *journal;
    struct estimate *estimate;
    enum standing standing;
    bool is_open;
    int64_t started_ms, accounted_ms; /* on the steady clock */
    unsigned level, busy_slots, windows;
    struct {
        uint64_t exchanges, launches; /* the count of the first, and the second since it changed */
        unsigned slots;
    } silence;
    struct {
        uint64_t number, launches, records; /* the counts are those at its start */
        int64_t started_ms;
    } slot;
} collector;

static uint64_t slot_now(void) {
    return (uint64_t)(wall_ms() / collector.settings.window_ms);
}

/* Brings the clocks up to date, and returns the time since the start. They wait for the first
 * launch, so that a process that only initialises CUDA adds nothing to the traced share. */
static uint64_t account_time(void) {
    struct journal_header *header = collector.journal->header;
    int64_t now_ms = steady_ms();
    if (!tracing_launch_count() && !kernels_count().records)
        collector.started_ms = collector.accounted_ms = now_ms;
    journal_set(collector.journal, &header->gpu_wall_ms, (uint64_t)(now_ms - collector.started_ms));
    if (collector.is_open)
        journal_add(collector.journal, &header->traced_ms,
                    (uint64_t)(now_ms - collector.accounted_ms));
    collector.accounted_ms = now_ms;
    return header->gpu_wall_ms;
}

static void begin_slot(void) {
    collector.slot.number = slot_now();
    collector.slot.launches = tracing_launch_count();
    collector.slot.records = kernels_count().records;
    collector.slot.started_ms = steady_ms();
}

static int open_first_window(struct error *error) {
    int result = tracing_open(error);
    collector.is_open = !result;
    collector.windows = !result;
    collector.level = collector.busy_slots = 0;
    collector.started_ms = collector.accounted_ms = steady_ms();
    begin_slot();
    return result;
}

int collector_start(const struct collector_settings *settings, struct error *error) {
    int result = cupti_bind(settings->cupti_path, error);
    if (result)
        return result;
    if (settings->in_windows && cupti.version < CUDA_13_0_UPDATE_1)
        return fail(error, ENOTSUP,
                    "tracing in windows can deadlock before CUPTI 13.0 Update 1; --gpu always "
                    "traces throughout, at a higher cost");
    collector.settings = *settings;
    collector.journal = recorder_journal();
    collector.estimate = calloc(1, sizeof *collector.estimate);
    if (!collector.journal || !collector.estimate || launches_create() ||
        kernels_create(collector.journal))
        return fail(error, ENOMEM, "out of memory");
    result = tracing_subscribe(error);
    if (result)
        return result;
    result = open_first_window(error);
    if (result)
        tracing_unsubscribe();
    return result;
}

static void read_records(uint32_t flush_flags) {
    journal_add(collector.journal, &collector.journal->header->dropped_kernels,
                tracing_flush(flush_flags));
    buffers_drain(kernels_add);
}

static void mark_closed(void) {
    if (collector.is_open)
        estimate_close(collector.estimate, collector.journal, account_time());
    collector.is_open = false;
}

static void end_tracing(enum standing standing, const char *why) {
    mark_closed();
    /* What came after the last window is not estimated: the run says that tracing stopped. */
    estimate_settle(collector.estimate, collector.journal);
    collector.standing = standing;
    recorder_note_for_good(NOTE_GPU, why);
}

/* Checked before each use of CUPTI. */
static bool is_subscribed(void) {
    if (collector.standing != CUPTI_FAILED && tracing_has_failed())
        end_tracing(CUPTI_FAILED, "CUPTI reported a fatal error, so later kernels are not traced");
    return collector.standing == SUBSCRIBED;
}

void collector_release(const char *why) {
    if (!is_subscribed())
        return;
    if (collector.is_open)
        tracing_close();
    read_records(FLUSH_FORCED);
    tracing_unsubscribe();
    end_tracing(RELEASED, why);
}

/* A client that we could not see coming has replaced our buffer callbacks. A slow job is also
 * silent for long, and the capture of a graph also launches much that has no record. */
static bool has_lost_records(uint64_t launches) {
    uint64_t exchanges = buffers_exchange_count();
    bool is_silent = exchanges == collector.silence.exchanges;
    collector.silence.exchanges = exchanges;
    collector.silence.launches = is_silent ? collector.silence.launches + launches : 0;
    collector.silence.slots = is_silent ? collector.silence.slots + (launches > 0) : 0;
    return collector.silence.slots >= SILENT_SLOTS_MAX &&
           collector.silence.launches > buffers_room();
}

/* One launch of a graph runs many kernels, and the records of a busy GPU come late. */
static void choose_level(uint64_t launches) {
    uint64_t records = kernels_count().records - collector.slot.records;
    uint64_t kernels = launches > records ? launches : records;
    collector.busy_slots += kernels && collector.busy_slots < WARM_UP_SLOTS;
    uint64_t cost_ns = kernels * COST_NS_PER_KERNEL;
    int64_t slot_ms = steady_ms() - collector.slot.started_ms;
    meter_add_ns(cost_ns);
    if (collector.settings.in_windows && collector.busy_slots == WARM_UP_SLOTS)
        collector.level = schedule_level((double)cost_ns,
                                         (double)(slot_ms > 0 ? slot_ms : 1) * ALLOWED_NS_PER_MS);
}

static void close_window(void) {
    tracing_close();
    mark_closed();
}

static void open_window(void) {
    struct error error;
    recorder_note(NOTE_GPU_ESTIMATED, "1");
    estimate_open(collector.estimate, collector.journal, account_time());
    collector.is_open = tracing_open(&error) == 0;
    collector.windows += collector.is_open;
    if (!collector.is_open)
        collector_release(error.text);
}

static void end_slot(void) {
    uint64_t launches = tracing_launch_count() - collector.slot.launches;
    if (has_lost_records(launches)) {
        tracing_mark_overtaken();
        collector_release("another tool took CUPTI's records, so later kernels are not traced");
        return;
    }
    if (collector.is_open)
        choose_level(launches);
    begin_slot();
    bool wanted = schedule_picks(collector.slot.number, collector.level);
    if (wanted && !collector.is_open)
        open_window();
    else if (!wanted && collector.is_open)
        close_window();
}

/* An older CUPTI goes on recording until its next client takes over. */
void collector_discard(void) {
    buffers_drain(NULL);
}

void collector_tick(void) {
    /* After a fork this restarts the sender, which a job that only replays graphs would not. */
    recorder_journal();
    account_time();
    if (!is_subscribed()) {
        collector_discard();
        return;
    }
    read_records(0);
    struct kernel_counts counts = kernels_count();
    if (collector.is_open && counts.records >= UNMATCHED_KERNELS && !counts.matched)
        tracing_record_driver_calls();
    /* No window opens or closes in the middle of a capture. */
    if (buffers_ran_out())
        collector_release("CUPTI's records outgrew their buffers, so later kernels are not traced");
    else if (slot_now() != collector.slot.number && !captures_are_open())
        end_slot();
}

void collector_finish(void) {
    if (!is_subscribed())
        return;
    read_records(FLUSH_FORCED);
    uint64_t now_ms = account_time();
    if (collector.is_open)
        estimate_close(collector.estimate, collector.journal, now_ms);
    estimate_finish(collector.estimate, collector.journal, now_ms);
    char windows[16];
    snprintf(windows, sizeof windows, "%u", collector.windows);
    recorder_note(NOTE_GPU_WINDOWS, windows);
}

void collector_pause(void) {
    collector_finish();
    if (collector.is_open && is_subscribed())
        tracing_close();
    collector.is_open = false;
}

void collector_resume(void) {
    struct error error;
    memset(collector.estimate, 0, sizeof *collector.estimate);
    kernels_restart();
    if (!is_subscribed())
        return;
    tracing_flush(FLUSH_FORCED);
    collector_discard();
    if (open_first_window(&error))
        collector_release(error.text);
}

void collector_abandon(void) {
    if (!collector.windows || collector.standing != SUBSCRIBED)
        return;
    uint64_t launches = tracing_launch_count(), records = kernels_count().records;
    if (launches > records)
        journal_add(collector.journal, &collector.journal->header->dropped_kernels,
                    launches - records);
    recorder_note_at_exit(NOTE_GPU,
                          "the job ended before CUPTI's last records were read, so its last "
                          "kernels may be missing");
}
