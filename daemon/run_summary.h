/* What all routes about runs share: finding a run, and the short form of one. */
#ifndef DAEMON_RUN_SUMMARY_H
#define DAEMON_RUN_SUMMARY_H

#include "daemon/api.h"

/* Finds the key of the run that `selector` names: an id or its prefix, "latest" or MODEL@VERSION.
 */
int run_select(struct db *db, const char *selector, int64_t *run, struct error *error);

/* Adds the "run" and "coverage" members to `parent`. */
void run_summary_write(const struct api_call *call, int64_t run, cJSON *parent);

#endif
