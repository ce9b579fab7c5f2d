/* Turns a journal into a wire report. A live source and the daemon, for a dead one, both use it.
 * It only reads the journal, and may run while other threads add to it. */
#ifndef COMMON_REPORT_H
#define COMMON_REPORT_H

#include "common/journal.h"
#include "common/wire.h"

/* What the daemon already has. All zeros means nothing. */
struct report_cursor {
    bool begun;
    uint32_t state, note_count;
    uint64_t steps, dropped_calls, gpu_wall_ms;
    uint64_t calls[JOURNAL_ROWS], site_calls[JOURNAL_SITES];
    uint64_t kernel_sums[JOURNAL_KERNELS]; /* of count and time, which both only grow */
};

/* Encodes what has changed since `cursor` and moves the cursor; with NULL, replays everything.
 * A cursor suits only a journal that this process created. Returns whether there is news. */
bool report_encode(struct buffer *out, const struct journal *journal, uint64_t sequence,
                   struct report_cursor *cursor);

/* A free lock proves a writer dead only in the folder where it wrote: a copy is never locked. */
enum journal_writer { WRITER_MAY_LIVE, WRITER_IS_DEAD };

/* Replays the journal file at `fd`, which it only reads. -EBADMSG: it is damaged or newer. */
int report_from_file(struct buffer *out, int fd, enum journal_writer writer, struct error *error);

#endif
