/* GET /api/v1/compare: what changed from run `a` to run `b`. */
#include <errno.h>

#include "common/compare/compare.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"

static int select_side(const struct api_call *call, const char *name, int64_t *run,
                       struct error *error) {
    const char *selector = api_parameter(call, name);
    if (!selector)
        return fail(error, EINVAL, "the parameter '%s' is missing: give a=RUN and b=RUN", name);
    return run_select(call->db, selector, run, error);
}

int route_compare(const struct api_call *call, cJSON *document, struct error *error) {
    int64_t run_a, run_b;
    int result = select_side(call, "a", &run_a, error);
    if (result || (result = select_side(call, "b", &run_b, error)))
        return result;
    SCOPED(run) a = {0}, b = {0};
    SCOPED(comparison) comparison = {0};
    stored_run_load(call->db, run_a, RUN_SUMMARY | WITH_MODULES, call->by, &a);
    stored_run_load(call->db, run_b, RUN_SUMMARY | WITH_MODULES, call->by, &b);
    return compare_runs(&comparison, &a, &b, call->by, document, error);
}
