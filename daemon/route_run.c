/* GET /api/v1/runs/RUN: the document of one run. */
#include <errno.h>
#include <string.h>

#include "daemon/run_document.h"
#include "daemon/run_select.h"

int route_run(const struct api_call *call, cJSON *document, struct error *error) {
    const char *detail = api_parameter(call, "detail");
    bool is_summary = detail && strcmp(detail, "summary") == 0;
    if (detail && !is_summary && strcmp(detail, "whole") != 0)
        return fail(error, EINVAL, "unknown detail '%s': use whole or summary", detail);
    int64_t run;
    int result = run_select(call->db, call->argument, &run, error);
    if (result)
        return result;
    run_document_write(call, run, is_summary ? RUN_FINDINGS : RUN_WHOLE, document);
    if (is_summary)
        cJSON_DeleteItemFromObjectCaseSensitive(document, "by_module");
    run_write_previous(call, run, document);
    return 0;
}
