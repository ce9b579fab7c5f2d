/* The GPU's part of a run's report. */
#ifndef CLIENT_GPU_REPORT_H
#define CLIENT_GPU_REPORT_H

#include <cjson/cJSON.h>

#include "client/table.h"

/* Prints nothing for a run that has no kernels. */
void gpu_report_print(const cJSON *document, enum format format);

#endif
