#include "shim/sender.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/uplink.h"
#include "shim/thread.h"

enum {
    FIRST_REPORT_MS = 200,
    INTERVAL_MS = 1000,
    LONGEST_INTERVAL_MS = 60000,
    REPORT_TIMEOUT_MS = 30000,
    /* A journal on disk reaches the daemon anyway, so only one in memory is worth a real wait. */
    EXIT_WAIT_MS = 100,
    EXIT_WAIT_UNJOURNALED_MS = 600,
};

static struct {
    pthread_t thread;
    bool running;
    atomic_uint stopping;
    struct journal *journal;
    const char *socket_path;
    int64_t next_report_ms; /* kept over a stop, so that frequent forks cannot starve the daemon */
    struct uplink uplink;
} sender;

static void schedule(int64_t wait_ms) {
    /* Ranks start together; this spreads them out. */
    sender.next_report_ms = steady_ms() + wait_ms + getpid() * 37L % 100;
}

static void *stream(void *unused) {
    (void)unused;
    prctl(PR_SET_NAME, "ampprof-sender");
    while (!thread_wait_for(&sender.stopping, sender.next_report_ms - steady_ms())) {
        struct deadline deadline = {steady_ms() + REPORT_TIMEOUT_MS, &sender.stopping};
        int result = uplink_flush(&sender.uplink, sender.journal, sender.socket_path, deadline);
        int64_t asked_ms = result == -EBADMSG ? LONGEST_INTERVAL_MS : sender.uplink.interval_ms;
        if (asked_ms > LONGEST_INTERVAL_MS)
            asked_ms = LONGEST_INTERVAL_MS;
        if (!result || !sender.stopping)
            schedule(asked_ms > INTERVAL_MS ? asked_ms : INTERVAL_MS);
    }
    return NULL;
}

void sender_start(struct journal *journal, const char *socket_path) {
    if (sender.running)
        return;
    sender.journal = journal;
    sender.socket_path = socket_path;
    sender.stopping = 0;
    if (!sender.next_report_ms)
        schedule(FIRST_REPORT_MS);
    sender.running = thread_start(&sender.thread, stream, NULL) == 0;
}

void sender_stop(void) {
    if (!sender.running)
        return;
    thread_raise(&sender.stopping);
    pthread_join(sender.thread, NULL);
    sender.running = false;
}

void sender_finish(struct journal *journal, const char *socket_path) {
    sender_stop();
    uplink_finish(&sender.uplink, journal, socket_path,
                  deadline_in(journal->path[0] ? EXIT_WAIT_MS : EXIT_WAIT_UNJOURNALED_MS));
}

void sender_forget(void) {
    uplink_close(&sender.uplink);
    sender.running = false;
    sender.next_report_ms = 0;
}
