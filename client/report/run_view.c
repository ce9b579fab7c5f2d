#include "client/report/run_view.h"

#include <errno.h>

#include "client/base/display.h"
#include "client/cli/report_options.h"
#include "client/report/module_report.h"
#include "client/report/op_table.h"
#include "client/report/run_report.h"
#include "client/report/step_report.h"
#include "client/report/summary.h"
#include "common/base/user_spelling.h"
#include "common/json/run_json.h"

void run_view_set_format(struct run_view *view, const struct command *command, const char *name) {
    view->as_paddle = typed_is(name, "paddle");
    if (!view->as_paddle)
        view->format = parse_format_among(command, name, "table, json, csv, markdown or paddle");
}

static void keep_low_precision(op_list *rows) {
    size_t kept = 0;
    FOR_EACH(row, *rows)
        if (dtype_is_low_precision(row->dtype))
            rows->items[kept++] = *row;
    rows->count = kept;
}

static int print_as_json(struct run *run, bool low_precision_only, struct error *error) {
    const section_list lists[] = {run->ranks, run->modules, run->blocks};
    for (size_t i = 0; low_precision_only && i < COUNT_OF(lists); i++) {
        FOR_EACH(section, lists[i]) {
            keep_low_precision(&section->ops);
            keep_low_precision(&section->native_ops);
        }
    }
    if (low_precision_only) {
        keep_low_precision(&run->ops);
        keep_low_precision(&run->native_ops);
    }
    cJSON *document = run_json_create(run);
    int result = print_json(document, error);
    cJSON_Delete(document);
    return result;
}

int run_view_print(struct run *run, struct run_view view, struct error *error) {
    /* Scripts read Paddle's table, so it can have no line of ours. */
    if (view.as_paddle && run->facts.is_sampled)
        say(SAMPLED_NOTE);
    if (view.as_paddle)
        return op_table_print(run, view.low_precision_only, error);
    if (view.format == FORMAT_JSON)
        return print_as_json(run, view.low_precision_only, error);
    if (view.by == GROUP_BY_MODULE)
        return module_report_print(run, view, error);
    if (view.by == GROUP_BY_STEP)
        return step_report_print(run, view, error);
    if (view.by == GROUP_BY_RANK && !run->ranks.count)
        return fail(error, ENOENT, "%s has no counts by rank", label_run(run).text);
    run_report_print(run, view);
    return 0;
}
