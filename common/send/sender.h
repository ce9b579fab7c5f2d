/* The thread that streams a process's journals to the daemon. It blocks every signal but, with
 * `counts`, SIGBUS.
 *
 * A process has one. Set the first four members, which must outlive the thread, and leave the rest
 * zero. One thread at a time may call these.
 * Fork: sender_stop before it, and sender_forget in the child, unless that only calls exec. */
#ifndef COMMON_SEND_SENDER_H
#define COMMON_SEND_SENDER_H

#include <pthread.h>

#include "common/send/send_journal.h"

struct sender {
    const struct endpoint *endpoint;
    struct journal *counts, *launch; /* either may be NULL */
    const char *folder; /* the journals that others leave here go to a remote daemon; or NULL */

    _Atomic int result; /* of the last round; any thread may read it */
    pthread_t thread;
    bool running;
    atomic_uint stopping;
    /* Kept over a stop, so that frequent forks cannot starve the daemon. */
    int64_t next_report_ms, next_forward_ms, retry_ms;
    struct live_journal counts_live, launch_live;
};

/* If no thread can be started, the counts travel at exit or through the journal's file. */
void sender_start(struct sender *sender);

/* Ends the thread, even in mid-report. sender_start picks up where it left off. */
void sender_stop(struct sender *sender);

/* Sends what has changed now, on the caller's thread, and then lets the thread go on. */
int sender_flush(struct sender *sender, struct deadline deadline);

/* Ends the thread, marks the journals as ended, and sends the last reports. Errors are those of
 * live_journal_send and endpoint_connect. */
int sender_finish(struct sender *sender, struct deadline deadline);

void sender_forget(struct sender *sender);

#endif
