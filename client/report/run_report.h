/* A run on standard output, for people or, as CSV, its op table for programs. */
#ifndef CLIENT_REPORT_RUN_REPORT_H
#define CLIENT_REPORT_RUN_REPORT_H

#include "client/base/table.h"
#include "common/run/run.h"

enum grouping { GROUP_BY_OP, GROUP_BY_RANK, GROUP_BY_MODULE, GROUP_BY_STEP, GROUPING_COUNT };

struct run_view {
    enum format format;
    bool as_paddle; /* in place of `format` */
    bool is_short;  /* one screen: the top of each list, and the largest ops for the tables */
    bool low_precision_only;
    enum grouping by;
    size_t depth; /* of the tree of modules; 0 for all of it */
};

/* The op table is by op or by rank. */
void run_report_print(const struct run *run, struct run_view view);

/* Only the heading and the summary. Nothing in CSV. */
void run_report_print_top(const struct run *run, struct run_view view);

void run_report_print_casts(op_list casts, enum format format);

#endif
