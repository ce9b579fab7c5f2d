/* `show --by step`: a run's timeline on standard output. */
#ifndef CLIENT_REPORT_STEP_REPORT_H
#define CLIENT_REPORT_STEP_REPORT_H

#include "client/report/run_report.h"

/* A short view joins points until they fit on a screen, but never across a change of precision.
 * -ENOENT if the run has no timeline. */
int step_report_print(const struct run *run, struct run_view view, struct error *error);

#endif
