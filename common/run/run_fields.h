/* The one table of a run's fields. To add a field, give it a member in common/run/run.h and a line
 * in run_fields.c. Constant data: any thread. */
#ifndef COMMON_RUN_RUN_FIELDS_H
#define COMMON_RUN_RUN_FIELDS_H

#include "common/run/field_table.h"

#define RUN_FORMAT_FAMILY "ampprof.run/"
#define RUN_FORMAT RUN_FORMAT_FAMILY "1"

/* Of struct run, and of those of its parts that are also handled alone. */
extern const struct type run_type, facts_type, coverage_type, verdict_type, health_type, gpu_type;
extern const struct type ops_type, casts_type, native_ops_type, compiled_type, gpu_rows_type,
    ranks_type, reasons_type, findings_type, blind_spots_type, timeline_type,
    precision_changes_type;

/* Of struct trend_point, and of its list of changes. */
extern const struct type trend_point_type, dtype_changes_type;

#endif
