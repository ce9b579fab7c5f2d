/* `show --by module`: a run's summary and its tree of modules on standard output. */
#ifndef CLIENT_MODULE_REPORT_H
#define CLIENT_MODULE_REPORT_H

#include "client/run_view.h"

/* -ENOENT, with the cause, if the run has no such tree on its basis. */
int module_report_check(const cJSON *document, struct error *error);

/* Indented in the terminal, and with whole paths elsewhere. CSV does not fold layers. */
int module_report_print(const cJSON *document, struct run_view view, struct error *error);

#endif
