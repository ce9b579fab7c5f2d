/* Repairs what PyTorch writes into traces and JSON forbids, in place and without changing any
 * length: control characters and stray backslashes in strings, and inf, nan or N/A as numbers.
 * Start from {0} for each file. */
#ifndef CLIENT_TRACE_MEND_H
#define CLIENT_TRACE_MEND_H

#include "common/base.h"

enum { MEND_LOOKAHEAD = 8 };

struct mender {
    bool in_string;
};

/* `text` has a NUL after its `size` bytes. Returns how many of them are done. Unless `is_last`,
 * that leaves up to MEND_LOOKAHEAD, which the caller must put before the next piece. */
size_t mend(struct mender *mender, char *text, size_t size, bool is_last);

#endif
