/* The thread that streams this process's journal to the daemon. It blocks every signal.
 *
 * Only the recorder calls these, under its lock. The journal and the path must outlive the thread.
 * Fork: sender_stop before it, and sender_forget in the child. */
#ifndef SHIM_SENDER_H
#define SHIM_SENDER_H

#include "common/journal.h"

/* If no thread can be started, the counts travel at exit or through the journal's file. */
void sender_start(struct journal *journal, const char *socket_path);

/* Ends the thread, even in mid-report. sender_start picks up where it left off. */
void sender_stop(void);

/* Ends the thread and sends the last report. */
void sender_finish(struct journal *journal, const char *socket_path);

void sender_forget(void);

#endif
