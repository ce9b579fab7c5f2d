/* The two tables that add a run's parts up: "reasons" and "by_module". Any thread. */
#ifndef DAEMON_FINDINGS_BREAKDOWN_H
#define DAEMON_FINDINGS_BREAKDOWN_H

#include <cjson/cJSON.h>

#include "daemon/findings/parts.h"

/* Adds both to `document`, with each module's coverage left null for coverage_refresh.
 * 0 or -ENOMEM. */
int breakdown_write(struct parts parts, cJSON *document);

/* Adds "calls", "flops" and "bytes". */
void amounts_write(struct amounts amounts, cJSON *object);

#endif
