/* GET /api/v1/runs: a page of runs, newest first. */
#include <errno.h>

#include "daemon/query/run_filter.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"

enum { DEFAULT_LIMIT = 50 };

int route_runs(const struct api_call *call, cJSON *document, struct error *error) {
    struct run_filter filter;
    struct paging paging;
    if (run_filter_parse(call, &filter, error) || paging_parse(call, DEFAULT_LIMIT, &paging, error))
        return -EINVAL;
    cJSON *items = cJSON_AddArrayToObject(document, "runs");
    sqlite3_stmt *runs = run_filter_start(call->db, &filter, paging.after);
    for (struct place run;
         run_filter_next(call->db, &filter, runs, &run) && paging_takes(&paging, run);)
        stored_run_write(call->db, run.key, RUN_ITEM, call->by, json_append_object(items));
    paging_write_next(&paging, document);
    /* An empty list is no error, but it may come from a typo. */
    struct error hint;
    if (!cJSON_GetArraySize(items) && run_filter_check_names(call->db, &filter, &hint))
        json_add_message(document, "hint", "%s", hint.text);
    return 0;
}
