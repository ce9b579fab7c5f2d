#include "shim/torch/regions.h"

#include "shim/attributes.h"
#include "shim/elf_imports.h"
#include "shim/sites/samples.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/torch/abi.h"

enum { DEPTH_MAX = 8 };

struct region {
    int8_t device_type;
    bool is_enabled, is_replay;
    unsigned forks; /* when the location was read */
    struct location location;
};

static THREAD_LOCAL struct {
    struct region next, open[DEPTH_MAX];
    unsigned depth;
    uint32_t number;
    bool has_entered;
} thread;

static atomic_uint last_number;
static PER_BLOCK atomic_bool were_used;

static void (*set_enabled)(int8_t device_type, bool enabled);
static int (*increment_nesting)(void), (*decrement_nesting)(void);

/* Entering sets the device's state and then counts the region. Leaving does the reverse. */
static void on_set_enabled(int8_t device_type, bool enabled) {
    thread.next = (struct region){.device_type = device_type, .is_enabled = enabled};
    set_enabled(device_type, enabled);
}

static int on_enter(void) {
    struct region region = thread.next;
    region.is_replay = abi.backward_pass_id() >= 0;
    /* Any forward op inside it may turn sampling on. */
    if (!region.is_enabled && (sampling_is_on() || !region.is_replay)) {
        region.forks = sampling_forks();
        region.location = samples_locate();
    }
    if (thread.depth == 0)
        thread.number = ++last_number;
    if (thread.depth < DEPTH_MAX)
        thread.open[thread.depth] = region;
    thread.depth++;
    thread.has_entered = true;
    if (region.is_enabled && !were_used)
        were_used = true;
    return increment_nesting();
}

static int on_leave(void) {
    thread.depth -= thread.depth > 0;
    return decrement_nesting();
}

void regions_start(const char *library) {
    static struct redirect redirects[] = {
        {WRAP(ABI_SET_AUTOCAST_SYMBOL, on_set_enabled, set_enabled), .is_required = true},
        {WRAP(ABI_ENTER_AUTOCAST_SYMBOL, on_enter, increment_nesting), .is_required = true},
        {WRAP(ABI_LEAVE_AUTOCAST_SYMBOL, on_leave, decrement_nesting), .is_required = true},
        {0},
    };
    if (!imports_find_missing(library, redirects))
        imports_redirect(library, library, redirects);
}

static unsigned known_depth(void) {
    return thread.depth < DEPTH_MAX ? thread.depth : DEPTH_MAX;
}

enum reason regions_explain(int device_type, const struct job_so_far *job,
                            struct location *region) {
    const struct region *disabled = NULL;
    bool was_enabled = false, asked_elsewhere = false;
    for (const struct region *open = thread.open; open < thread.open + known_depth(); open++) {
        /* Recomputation enters a region for each device, disabled if the forward pass had none. */
        if (open->is_replay && !open->is_enabled && !was_enabled)
            continue;
        if (open->device_type != device_type)
            asked_elsewhere |= open->is_enabled || !(job->devices >> (open->device_type & 31) & 1);
        else if (open->is_enabled)
            was_enabled = true, disabled = NULL;
        else
            disabled = open;
    }
    if (disabled && disabled->forks == sampling_forks() && disabled->location.line)
        *region = disabled->location;
    /* In a job that is all fp32, autocast(enabled=False) is only how AMP is switched off. */
    if (was_enabled || (disabled && (were_used || job->has_low_precision)))
        return REASON_AUTOCAST_DISABLED;
    if (asked_elsewhere && !disabled)
        return REASON_WRONG_DEVICE;
    return !thread.has_entered && were_used ? REASON_OTHER_THREAD : REASON_NONE;
}

uint32_t regions_number(void) {
    return thread.depth ? thread.number : 0;
}

bool regions_were_used(void) {
    return were_used;
}

bool regions_in_replay(void) {
    return thread.depth && thread.open[known_depth() - 1].is_replay;
}
