/* Finds where a change of precision was: in the modules that have multiplied in both its dtypes,
 * and at the line that is blamed for the wider of those. One thread for each run. */
#ifndef DAEMON_FINDINGS_CHANGE_PLACE_H
#define DAEMON_FINDINGS_CHANGE_PLACE_H

#include "daemon/findings/work_by_cause.h"

/* The run has its findings. It reorders `parts`. */
void change_place_find(struct run *run, struct parts parts, struct precision_change *change);

#endif
