/* GET /api/v1/runs/RUN: the document of one run. */
#include <errno.h>

#include "common/base/user_spelling.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"
#include "daemon/routes/run_figures.h"

int route_run(const struct api_call *call, cJSON *document, struct error *error) {
    enum { SUMMARY, RANKS, WHOLE, PAGE };
    static const char *const names[] = {"summary", "ranks", "whole", "page", "page-unfolded"};
    static const unsigned details[] = {RUN_SUMMARY, RUN_WITH_RANKS, RUN_WHOLE, RUN_WITH_RANKS,
                                       RUN_WITH_RANKS};
    const char *name = api_parameter(call, "detail");
    int place = typed_find(names, COUNT_OF(names), name ? name : "whole");
    if (place < 0)
        return fail(error, EINVAL, "unknown detail '%s': use whole, ranks or summary", name);
    int64_t key;
    int result = run_select(call->db, call->argument, &key, error);
    if (result)
        return result;
    SCOPED(run) run = {0};
    stored_run_load(call->db, key, details[place] | WITH_PREVIOUS, call->by, &run);
    if (place < PAGE)
        run_json_write_whole(&run, document);
    else if (!call->db->result)
        run_figures_write(&run, place == PAGE, document);
    return 0;
}
