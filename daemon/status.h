/* What the daemon says about itself. The counters may be used from any thread; the rest is set
 * before it starts to serve. */
#ifndef DAEMON_STATUS_H
#define DAEMON_STATUS_H

#include <stdatomic.h>

#include "common/paths.h"

struct status {
    const struct paths *paths;
    char url[128];
    int64_t started_ms;
    _Atomic uint64_t reports_stored;
    _Atomic uint64_t reports_repeated; /* already stored, so ignored */
    _Atomic uint64_t reports_deferred; /* not stored now; their senders will try again */
    _Atomic uint64_t messages_refused;
    _Atomic uint64_t journals_stored, journals_refused;
};

#endif
