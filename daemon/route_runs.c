/* GET /api/v1/runs: a page of runs, newest first. */
#include <errno.h>

#include "common/text.h"
#include "daemon/run_filter.h"
#include "daemon/run_summary.h"

enum { DEFAULT_LIMIT = 50 };

/* An empty list is no error, but it may come from a typo. */
static void write_hint(struct db *db, const struct run_filter *filter, cJSON *document) {
    struct error hint, whole;
    if (run_filter_check_names(db, filter, &hint) == 0)
        return;
    utf8_copy(whole.text, sizeof whole.text, hint.text);
    json_add_text(document, "hint", whole.text);
}

int route_runs(const struct api_call *call, cJSON *document, struct error *error) {
    struct run_filter filter;
    struct paging paging;
    if (run_filter_parse(call, &filter, error) || paging_parse(call, DEFAULT_LIMIT, &paging, error))
        return -EINVAL;
    cJSON *items = cJSON_AddArrayToObject(document, "runs");
    sqlite3_stmt *runs = run_filter_start(call->db, &filter, paging.after);
    for (struct place run;
         run_filter_next(call->db, &filter, runs, &run) && paging_takes(&paging, run);)
        run_item_write(call, run.key, json_append_object(items));
    paging_write_next(&paging, document);
    if (!cJSON_GetArraySize(items))
        write_hint(call->db, &filter, document);
    return 0;
}
