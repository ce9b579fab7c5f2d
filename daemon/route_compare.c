/* GET /api/v1/compare: what changed from run `a` to run `b`. */
#include <errno.h>

#include "common/document/compare.h"
#include "daemon/run_document.h"
#include "daemon/run_select.h"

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
    cJSON *a = cJSON_CreateObject(), *b = cJSON_CreateObject();
    run_document_write(call, run_a, RUN_FINDINGS, a);
    run_document_write(call, run_b, RUN_FINDINGS, b);
    result = compare_runs(a, b, call->by, document, error);
    cJSON_Delete(a);
    cJSON_Delete(b);
    return result;
}
