/* Where every framework's hook puts what it sees: this process's journal.
 *
 * Threads: any. Counting takes no lock, makes no system call and allocates nothing once its row
 * exists. All but recorder_switch and recorder_report keep errno.
 * Fork: the child lets go of the parent's journal, and starts its own when it first records. */
#ifndef SHIM_RECORDER_H
#define SHIM_RECORDER_H

#include "common/format/journal.h"
#include "common/job/ranks.h"
#include "shim/graphs/captures.h"

/* Only for recorder_rows. */
extern struct recorder_gate {
    struct journal_row *_Atomic rows; /* set once the journal, its index and the sender exist */
    atomic_bool is_paused;
} recorder_gate;

/* Starts recording. Call it before anything else here.
 * The framework's name and version must last for ever. */
int recorder_open(const char *framework, const char *version);

/* At the edge of a block, after recorder_finish: goes on in a journal with the same rows and
 * nothing in them, for the run that the environment names or else for none. It may come before
 * recorder_open. */
int recorder_switch(bool is_recording);

bool recorder_is_forked(void);

/* Sends the counts so far, waiting briefly. Returns the run's id, or NULL if there is no run. */
const char *recorder_report(void);

/* Adds one call, unless a graph captures it. The key's strings must last for ever: rows are found
 * again by their addresses. */
void recorder_count(const struct row_key *key, const struct work *work);

/* While it is paused, recorder_count adds nothing. */
void recorder_pause(bool is_paused);

/* The index of the key's row, which is added with no calls if need be; or -ENOSPC. */
int recorder_find_row(const struct row_key *key);

/* The rows, for a hook that has kept their indexes and adds to them itself. NULL when it must go
 * through recorder_count: in a pause or a capture, and after a fork. The indexes do not hold in a
 * forked child. */
static inline struct journal_row *recorder_rows(void) {
    struct journal_row *rows = atomic_load_explicit(&recorder_gate.rows, memory_order_acquire);
    const bool is_paused = atomic_load_explicit(&recorder_gate.is_paused, memory_order_relaxed);
    return RARELY(is_paused | captures_are_open()) ? NULL : rows;
}

/* As recorder_find_row, and tells whether the row has yet to count a call. */
int recorder_start_row(const struct row_key *key, bool *is_new);

/* For those who add GPU kernels and sites. NULL if there is no journal. */
struct journal *recorder_journal(void);

/* The journal if this process already has one. It takes no lock, so it is safe at exit. */
struct journal *recorder_own_journal(void);

/* Counts a call that could not be given a row. */
void recorder_drop(void);

void recorder_count_step(void);

/* These take a lock, so keep them off the path of every op. */
void recorder_note(const char *key, const char *value);
void recorder_note_flag(const char *prefix, const char *name); /* together they are its key */
void recorder_name_framework(const char *framework, const char *version);
void recorder_refresh_rank(void);
void recorder_join_group(struct group_place place); /* forked children keep it */

/* As recorder_note, for what keeps the shim from seeing something, and will in later blocks too.
 * The key must last for ever. */
void recorder_note_for_good(const char *key, const char *value);

/* As recorder_note, but it gives up if the lock is not soon free. */
void recorder_note_at_exit(const char *key, const char *value);

/* At exit: gives the daemon a short time to take the rest. Safe without recorder_open. */
void recorder_finish(void);

#endif
