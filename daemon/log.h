/* The daemon's log, on standard error. Any thread. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include "common/base.h"

void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* For events that outsiders can repeat at will: true for the first few, then ever more rarely. */
static inline bool log_is_due(uint64_t occurrence) {
    return occurrence <= 8 || (occurrence & (occurrence - 1)) == 0;
}

#endif
