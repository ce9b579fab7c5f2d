#include "client/run_view.h"

#include <errno.h>
#include <string.h>

#include "client/module_report.h"
#include "client/paddle/op_table.h"
#include "client/report_options.h"
#include "client/run_report.h"
#include "client/summary.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

void run_view_set_format(struct run_view *view, const struct command *command, const char *name) {
    view->as_paddle = name && strcmp(name, "paddle") == 0;
    if (!view->as_paddle)
        view->format = parse_format_among(command, name, "table, json, csv, markdown or paddle");
}

static void keep_low_precision(cJSON *part) {
    static const char *const row_lists[] = {"ops", "native_ops"};
    static const char *const part_lists[] = {"by_rank", "by_module", "blocks"};
    for (size_t i = 0; i < COUNT_OF(row_lists); i++) {
        cJSON *rows = cJSON_GetObjectItemCaseSensitive(part, row_lists[i]);
        for (cJSON *row = cJSON_GetArrayItem(rows, 0), *next; row; row = next) {
            next = row->next;
            if (!run_row_is_low_precision(row))
                cJSON_Delete(cJSON_DetachItemViaPointer(rows, row));
        }
    }
    for (size_t i = 0; i < COUNT_OF(part_lists); i++) {
        cJSON *inner;
        cJSON_ArrayForEach(inner, member(part, part_lists[i]))
            keep_low_precision(inner);
    }
}

static int check_grouping(const cJSON *document, enum grouping by, struct error *error) {
    if (by == GROUP_BY_RANK && !cJSON_GetArrayItem(member(document, "by_rank"), 0))
        return fail(error, ENOENT, "%s has no counts by rank",
                    label_run(member(document, "run")).text);
    return by == GROUP_BY_MODULE ? module_report_check(document, error) : 0;
}

int run_view_print(cJSON *document, struct run_view view, struct error *error) {
    /* Scripts read Paddle's table, so it can have no line of ours. */
    if (view.as_paddle && run_is_sampled(document))
        say(SAMPLED_NOTE);
    if (view.as_paddle)
        return op_table_print(document, view.low_precision_only, error);
    if (view.format == FORMAT_JSON) {
        if (view.low_precision_only)
            keep_low_precision(document);
        return print_json(document, error);
    }
    int result = check_grouping(document, view.by, error);
    if (result)
        return result;
    if (view.by == GROUP_BY_MODULE)
        return module_report_print(document, view, error);
    run_report_print_view(document, view);
    return 0;
}
