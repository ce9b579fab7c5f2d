#include "shim/graphs/captures.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim/attributes.h"

struct capture {
    struct capture_start start;
    int64_t stream;
    pthread_t thread;
    struct tape tape;
    struct capture *next;
};

atomic_uint captures_open;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct capture *captures;

int captures_begin(struct capture_start start) {
    KEEP_ERRNO;
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return -ENOMEM;
    capture->start = start;
    capture->stream = start.find_queue(start.device).stream;
    capture->thread = pthread_self();
    pthread_mutex_lock(&lock);
    capture->next = captures;
    captures = capture;
    captures_open++;
    pthread_mutex_unlock(&lock);
    return 0;
}

int captures_end(const void *handle, struct tape *tape) {
    pthread_mutex_lock(&lock);
    struct capture **link = &captures;
    while (*link && (*link)->start.handle != handle)
        link = &(*link)->next;
    struct capture *capture = *link;
    if (capture) {
        *link = capture->next;
        captures_open--;
    }
    pthread_mutex_unlock(&lock);
    if (!capture)
        return -ENOENT;
    KEEP_ERRNO;
    *tape = capture->tape;
    tape_close(tape);
    free(capture);
    return 0;
}

/* Other streams join a capture by waiting for it, which only CUDA could tell us of. Those that the
 * capturing thread or a backward pass uses are taken to have joined. The default one never can. */
static struct tape *tape_of_thread(void) {
    struct tape *joined = NULL;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        struct queue queue = capture->start.find_queue(capture->start.device);
        if (!queue.stream)
            continue;
        if (queue.stream == capture->stream)
            return &capture->tape;
        if (pthread_equal(capture->thread, pthread_self()) || (queue.is_in_backward && !joined))
            joined = &capture->tape;
    }
    return joined;
}

/* What one of the public functions brings. */
struct addition {
    enum { CALL, SAMPLE, EVENT, FLAW } kind;
    uint32_t index;
    enum phase phase;
    const struct work *work;
    enum step_event event;
    const char *flaw;
};

static void add(struct tape *tape, const struct addition *addition) {
    switch (addition->kind) {
    case CALL:
        tape_add_calls(&tape->rows, addition->index, 1, addition->work);
        if (addition->phase == PHASE_FORWARD)
            tape_add_event(tape, EVENT_FORWARD);
        break;
    case SAMPLE:
        tape_add_calls(&tape->sites, addition->index, 1, addition->work);
        break;
    case EVENT:
        tape_add_event(tape, addition->event);
        break;
    case FLAW:
        tape->flaw = addition->flaw;
    }
}

static bool take(struct addition addition) {
    if (!captures_are_open())
        return false;
    KEEP_ERRNO;
    pthread_mutex_lock(&lock);
    struct tape *tape = tape_of_thread();
    if (tape)
        add(tape, &addition);
    pthread_mutex_unlock(&lock);
    return tape;
}

/* An op on the CPU runs there and then, and never again. */
static bool can_be_captured(const struct row_key *key) {
    return captures_are_open() && strcmp(key->device, "cuda") == 0;
}

bool captures_take_call(uint32_t row, const struct row_key *key, const struct work *work) {
    return can_be_captured(key) && take((struct addition){CALL, row, key->phase, .work = work});
}

bool captures_take_sample(uint32_t site, const struct row_key *key, const struct work *work) {
    return can_be_captured(key) && take((struct addition){SAMPLE, site, .work = work});
}

bool captures_take_event(enum step_event event) {
    return take((struct addition){EVENT, .event = event});
}

bool captures_take_flaw(const char *flaw) {
    return take((struct addition){FLAW, .flaw = flaw});
}

void captures_forget(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    captures = NULL;
    captures_open = 0;
}
