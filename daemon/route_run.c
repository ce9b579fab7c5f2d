/* GET /api/v1/runs/RUN: the document of one run. */
#include <errno.h>

#include "daemon/run_document.h"
#include "daemon/run_select.h"

int route_run(const struct api_call *call, cJSON *document, struct error *error) {
    static const char *const names[] = {"summary", "ranks", "whole"};
    static const enum run_detail details[] = {RUN_FINDINGS, RUN_RANKS, RUN_WHOLE};
    const char *name = api_parameter(call, "detail");
    int place = vocabulary_find(names, COUNT_OF(names), name ? name : "whole");
    if (place < 0)
        return fail(error, EINVAL, "unknown detail '%s': use whole, ranks or summary", name);
    int64_t run;
    int result = run_select(call->db, call->argument, &run, error);
    if (result)
        return result;
    run_document_write(call, run, details[place], document);
    if (details[place] == RUN_FINDINGS)
        cJSON_DeleteItemFromObjectCaseSensitive(document, "by_module");
    run_write_previous(call, run, document);
    return 0;
}
