/* Why a run's work was wide, where it ran, and what to change: the way into this folder.
 * Runs inside a transaction; errors stick to it. */
#ifndef DAEMON_FINDINGS_DIAGNOSIS_H
#define DAEMON_FINDINGS_DIAGNOSIS_H

#include "common/run/run.h"
#include "daemon/db/db.h"

/* Fills in the reasons, modules and findings of a run that has its facts and its rows. It also
 * places any changes of precision that the run has. */
void diagnosis_load(struct db *db, int64_t key, struct run *run);

/* Whether it has a finding that values show. Far quicker than the above. */
bool diagnosis_has_symptoms(struct db *db, int64_t key);

#endif
