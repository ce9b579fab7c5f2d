#include "common/send/sender.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/thread.h"
#include "common/send/resolver.h"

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
    return left_journals_send(sender->folder, sender->endpoint, deadline);
}

static int send_round(struct sender *sender, struct deadline deadline) {
    int result = 0;
    if (sender->launch)
        result =
            live_journal_flush(&sender->launch_live, sender->launch, sender->endpoint, deadline);
    if (sender->counts && !result)
        result =
            live_journal_flush(&sender->counts_live, sender->counts, sender->endpoint, deadline);
    if (!result && steady_ms() >= sender->next_forward_ms)
        result = forward(sender, deadline);
    return result;
}

static int64_t choose_wait_ms(struct sender *sender, int result) {
    const struct live_journal *live = sender->counts ? &sender->counts_live : &sender->launch_live;
    if (result == -EBADMSG || live->interval_ms > LONGEST_INTERVAL_MS)
        return LONGEST_INTERVAL_MS;
    if (endpoint_has_denied(result))
        return DENIED_INTERVAL_MS;
    if (result && !live->interval_ms && 2 * sender->retry_ms < INTERVAL_MS)
        return sender->retry_ms = sender->retry_ms ? 2 * sender->retry_ms : FIRST_RETRY_MS;
    return live->interval_ms > INTERVAL_MS ? live->interval_ms : INTERVAL_MS;
}

static void schedule(struct sender *sender, int64_t wait_ms) {
    /* Ranks start together; this spreads them out. */
    sender->next_report_ms = steady_ms() + wait_ms + (sender->counts ? getpid() * 37L % 100 : 0);
}

static void *stream(void *argument) {
    struct sender *sender = argument;
    prctl(PR_SET_NAME, "ampprof-sender");
    if (sender->counts)
        thread_allow_bus_errors();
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

int sender_flush(struct sender *sender, struct deadline deadline) {
    sender_stop(sender);
    int result = sender->endpoint->address[0] ? send_round(sender, deadline) : 0;
    /* A daemon that has never answered may just be starting. */
    while (result && !sender->counts_live.interval_ms && !sender->endpoint->is_remote &&
           deadline_left_ms(deadline) > FIRST_RETRY_MS) {
        poll(NULL, 0, FIRST_RETRY_MS);
        result = send_round(sender, deadline);
    }
    sender_start(sender);
    return result;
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
        result =
            live_journal_finish(&sender->counts_live, sender->counts, sender->endpoint, deadline);
    if (!result)
        result = forward(sender, deadline);
    if (sender->launch && !result)
        result =
            live_journal_finish(&sender->launch_live, sender->launch, sender->endpoint, deadline);
    return result;
}

void sender_forget(struct sender *sender) {
    live_journal_close(&sender->counts_live);
    live_journal_close(&sender->launch_live);
    resolver_forget();
    sender->launch = NULL;
    sender->folder = NULL;
    sender->running = false;
    sender->next_report_ms = 0;
}
