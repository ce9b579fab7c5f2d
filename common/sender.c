#include "common/sender.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/outbox.h"
#include "common/resolver.h"
#include "common/thread.h"

enum {
    FIRST_REPORT_MS = 200,
    FIRST_LAUNCH_REPORT_MS = 20,
    FIRST_RETRY_MS = 100, /* the daemon may just be starting */
    INTERVAL_MS = 1000,
    DENIED_INTERVAL_MS = 10000,
    LONGEST_INTERVAL_MS = 60000,
    FORWARD_INTERVAL_MS = 3000,
    REPORT_TIMEOUT_MS = 30000,
};

static int forward(struct sender *sender, struct deadline deadline) {
    if (!sender->folder || !sender->endpoint->is_remote)
        return 0;
    sender->next_forward_ms = steady_ms() + FORWARD_INTERVAL_MS;
    return outbox_forward(sender->folder, sender->endpoint, deadline);
}

static int send_round(struct sender *sender, struct deadline deadline) {
    int result = 0;
    if (sender->launch)
        result = uplink_flush(&sender->launch_uplink, sender->launch, sender->endpoint, deadline);
    if (sender->counts && !result)
        result = uplink_flush(&sender->counts_uplink, sender->counts, sender->endpoint, deadline);
    if (!result && steady_ms() >= sender->next_forward_ms)
        result = forward(sender, deadline);
    return result;
}

static int64_t choose_wait_ms(struct sender *sender, int result) {
    const struct uplink *uplink = sender->counts ? &sender->counts_uplink : &sender->launch_uplink;
    if (result == -EBADMSG || uplink->interval_ms > LONGEST_INTERVAL_MS)
        return LONGEST_INTERVAL_MS;
    if (result == -EKEYREJECTED)
        return DENIED_INTERVAL_MS;
    if (result && !uplink->interval_ms && 2 * sender->retry_ms < INTERVAL_MS)
        return sender->retry_ms = sender->retry_ms ? 2 * sender->retry_ms : FIRST_RETRY_MS;
    return uplink->interval_ms > INTERVAL_MS ? uplink->interval_ms : INTERVAL_MS;
}

static void schedule(struct sender *sender, int64_t wait_ms) {
    /* Ranks start together; this spreads them out. */
    sender->next_report_ms = steady_ms() + wait_ms + (sender->counts ? getpid() * 37L % 100 : 0);
}

static void *stream(void *argument) {
    struct sender *sender = argument;
    prctl(PR_SET_NAME, "ampprof-sender");
    while (!thread_wait_for(&sender->stopping, sender->next_report_ms - steady_ms())) {
        int result = send_round(
            sender, (struct deadline){steady_ms() + REPORT_TIMEOUT_MS, &sender->stopping});
        if (result && sender->stopping)
            break;
        sender->result = result;
        schedule(sender, choose_wait_ms(sender, result));
    }
    return NULL;
}

void sender_start(struct sender *sender) {
    if (sender->running || !sender->endpoint->address[0])
        return;
    sender->stopping = 0;
    if (!sender->next_report_ms)
        schedule(sender, sender->counts ? FIRST_REPORT_MS : FIRST_LAUNCH_REPORT_MS);
    sender->running = thread_start(&sender->thread, stream, sender) == 0;
}

void sender_stop(struct sender *sender) {
    if (!sender->running)
        return;
    thread_raise(&sender->stopping);
    pthread_join(sender->thread, NULL);
    sender->running = false;
    resolver_settle();
}

/* The launch goes last, so that a run is not called finished before its counts are in. */
int sender_finish(struct sender *sender, struct deadline deadline) {
    sender_stop(sender);
    if (sender->counts)
        journal_end(sender->counts);
    if (sender->launch)
        journal_end(sender->launch);
    int result = sender->endpoint->address[0] ? 0 : -ENOENT;
    if (sender->counts && !result)
        result = uplink_finish(&sender->counts_uplink, sender->counts, sender->endpoint, deadline);
    if (!result)
        result = forward(sender, deadline);
    if (sender->launch && !result)
        result = uplink_finish(&sender->launch_uplink, sender->launch, sender->endpoint, deadline);
    return result;
}

void sender_forget(struct sender *sender) {
    uplink_close(&sender->counts_uplink);
    uplink_close(&sender->launch_uplink);
    resolver_forget();
    sender->launch = NULL;
    sender->folder = NULL;
    sender->running = false;
    sender->next_report_ms = 0;
}
