/* The ways in which `show` and `analyze` print a run's document. */
#ifndef CLIENT_RUN_VIEW_H
#define CLIENT_RUN_VIEW_H

#include <cjson/cJSON.h>

#include "client/command.h"
#include "client/table.h"

#define RUN_VIEW_HELP                                                                              \
    "  --format F    table (the default), json, csv, markdown, or paddle for the table of\n"       \
    "                Paddle's collect_operator_stats\n"                                            \
    "  --low-precision\n"                                                                          \
    "                list only the ops in low precision; shares are still of the whole run\n"

enum grouping { GROUP_BY_OP, GROUP_BY_RANK, GROUP_BY_MODULE, GROUPING_COUNT };

struct run_view {
    enum format format;
    bool as_paddle; /* in place of `format` */
    bool low_precision_only;
    enum grouping by;
    size_t depth; /* of the tree of modules; 0 for all of it */
};

/* NULL gives the default. Exits on bad usage. */
void run_view_set_format(struct run_view *view, const struct command *command, const char *name);

/* Rows that the view leaves out may be taken out of the document. */
int run_view_print(cJSON *document, struct run_view view, struct error *error);

#endif
