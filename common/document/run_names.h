/* The words for a run's status and kind. Constant data: any thread. */
#ifndef COMMON_DOCUMENT_RUN_NAMES_H
#define COMMON_DOCUMENT_RUN_NAMES_H

#include "common/base.h"

/* When a run has several launches, the status that comes first here is the run's. A failure is
 * ahead of a kill because launchers kill the other ranks when one fails. */
enum run_status { RUN_RUNNING, RUN_FAILED, RUN_KILLED, RUN_LOST, RUN_FINISHED, RUN_STATUS_COUNT };

extern const char *const run_status_names[RUN_STATUS_COUNT];

/* For messages. */
#define RUN_STATUS_CHOICES "running, finished, failed, killed or lost"
#define RUN_KIND_CHOICES "live, static or trace"

bool is_run_status(const char *name);
bool is_run_kind(const char *name);

#endif
