/* The filters that lists of runs and trends share. Strings belong to the call's query. */
#ifndef DAEMON_QUERY_RUN_FILTER_H
#define DAEMON_QUERY_RUN_FILTER_H

#include "common/model/row.h"
#include "daemon/query/paging.h"

#define RUN_FILTER_PARAMETERS "model version status kind framework device tag since until q"

/* NULL is any. */
struct run_filter {
    const char *model, *version, *status, *kind, *framework, *device, *search;
    const char *tags[WIRE_PARAMETERS_MAX]; /* KEY=VALUE, or KEY */
    size_t tag_count;
    int64_t since_ms, until_ms;
    char stored_device[ROW_NAME_MAX + 1]; /* what `device` may point to, also in a copy */
};
#define ANY_RUN ((struct run_filter){.since_ms = INT64_MIN, .until_ms = INT64_MAX})

int run_filter_parse(const struct api_call *call, struct run_filter *filter, struct error *error);

/* -ENOENT, with near matches, if no run at all has the filter's model or version. */
int run_filter_check_names(struct db *db, const struct run_filter *filter, struct error *error);

/* Starts on the runs that are older than `after`, and then gives those that pass, newest first. */
sqlite3_stmt *run_filter_start(struct db *db, const struct run_filter *filter, struct place after);
bool run_filter_next(struct db *db, const struct run_filter *filter, sqlite3_stmt *runs,
                     struct place *run);

/* The run that stands for those that pass, as for a version: the newest that has data, or else the
 * newest. Negative if none passes. */
int64_t run_filter_newest_with_data(struct db *db, const struct run_filter *filter);

#endif
