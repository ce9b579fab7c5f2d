/* Turns a journal into a wire report. A live source and the daemon, for a dead one, both use it.
 * It may run while other threads add to the journal. */
#ifndef COMMON_FORMAT_JOURNAL_REPORT_H
#define COMMON_FORMAT_JOURNAL_REPORT_H

#include "common/format/journal.h"
#include "common/format/wire.h"

/* What the daemon already has. All zeros means nothing. */
struct report_cursor {
    bool told_unkept, told_lost;
    struct progress {
        uint64_t has_begun, state, note_count, steps, dropped_calls, gpu_wall_ms;
        uint64_t health[HEALTH_NUMBER_COUNT];
    } progress;
    uint64_t calls[JOURNAL_ROWS], site_calls[JOURNAL_SITES];
    uint64_t kernel_sums[JOURNAL_KERNELS]; /* of count and time, which both only grow */
    uint64_t mark_sums[MARK_SLOTS], row_times[JOURNAL_ROWS], site_facts[JOURNAL_SITES];
};

/* Encodes what has changed since `cursor` and moves the cursor; with NULL, replays everything.
 * A cursor suits only a journal that this process created. Returns whether there is news. */
bool report_encode(struct buffer *out, struct journal *journal, uint64_t sequence,
                   struct report_cursor *cursor);

/* A free lock proves a writer dead only in the folder where it wrote: a copy is never locked. */
enum journal_writer { WRITER_MAY_LIVE, WRITER_IS_DEAD };

/* Replays the journal file at `fd`, which it only reads. -EBADMSG: it is damaged or newer. */
int report_from_file(struct buffer *out, int fd, enum journal_writer writer, struct error *error);

/* For a journal that is empty or damaged: a report that its source ended with counts unknown. False
 * if the file's name does not tell whose it was. */
bool report_loss(struct buffer *out, const char *path, const struct stat *file);

#endif
