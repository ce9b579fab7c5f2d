/* GET /api/v1/runs/RUN: the whole document of one run. */
#include "daemon/run_document.h"
#include "daemon/run_select.h"

int route_run(const struct api_call *call, cJSON *document, struct error *error) {
    int64_t run;
    int result = run_select(call->db, call->argument, &run, error);
    if (!result)
        run_document_write(call, run, RUN_WITH_RANKS, document);
    return result;
}
