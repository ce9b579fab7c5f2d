/* The GPU's part of a run's report. Each function takes the run's document. */
#ifndef CLIENT_GPU_REPORT_H
#define CLIENT_GPU_REPORT_H

#include <cjson/cJSON.h>

#include "client/table.h"

/* Lines of the summary: the time and the Tensor Core share, the costliest ops that missed the
 * Tensor Cores, and why a job that used a GPU has no data, or not all. Each may append nothing. */
void gpu_report_write_totals(struct buffer *out, const cJSON *document);
void gpu_report_write_misses(struct buffer *out, const cJSON *document);
void gpu_report_write_note(struct buffer *out, const cJSON *document);

/* The nanoseconds of the kernels that a row of "ops" launched, communication aside; NaN if none.
 * Those of all kernels if `op` is NULL. */
double gpu_report_op_time(const cJSON *document, const cJSON *op);

/* Prints each op's kernels or, if the summary did not say it, why there are none. */
void gpu_report_print(const cJSON *document, enum format format);

#endif
