/* Why a run's work was wide, where it ran, and what to change: the way into this folder.
 * Runs inside a transaction; errors stick to it. */
#ifndef DAEMON_FINDINGS_DIAGNOSIS_H
#define DAEMON_FINDINGS_DIAGNOSIS_H

#include <cjson/cJSON.h>

#include "daemon/db.h"

/* Adds "reasons", "by_module", "findings" and "findings_omitted" to the run's document, which
 * already has its "run", "ops" and "gpu". */
void diagnosis_write(struct db *db, int64_t run, cJSON *document);

#endif
