/* The short form of a run, which all routes about runs share. Runs inside a transaction. */
#ifndef DAEMON_RUN_SUMMARY_H
#define DAEMON_RUN_SUMMARY_H

#include "daemon/api.h"

/* Adds the "run" and "coverage" members to `parent`. */
void run_summary_write(const struct api_call *call, int64_t run, cJSON *parent);

#endif
