/* GET /api/v1/models: a page of models, by their newest run. */
#include "daemon/query/run_filter.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"

enum { DEFAULT_LIMIT = 50 };

static void write_model(const struct api_call *call, const char *model, int64_t latest,
                        cJSON *item) {
    json_add_text(item, "model", model);
    json_add_count(item, "runs",
                   db_run(call->db, "SELECT count(*) FROM runs WHERE model = ?", "t", model));
    json_add_count(item, "versions",
                   db_run(call->db, "SELECT count(*) FROM versions WHERE model = ?", "t", model));
    stored_run_write(call->db, latest, RUN_ITEM, call->by, cJSON_AddObjectToObject(item, "latest"));
}

int route_models(const struct api_call *call, cJSON *document, struct error *error) {
    struct paging paging;
    int result = paging_parse(call, DEFAULT_LIMIT, &paging, error);
    if (result)
        return result;
    sqlite3_stmt *row = db_query(
        call->db,
        "SELECT started_ms, key, own.model FROM (SELECT DISTINCT model FROM runs) AS own"
        " CROSS JOIN runs ON key = (SELECT key FROM runs WHERE model = own.model"
        "  ORDER BY started_ms DESC, key DESC LIMIT 1)"
        " WHERE (started_ms, key) < (?1, ?2) AND (?3 IS NULL OR instr(lower(own.model), lower(?3)))"
        " ORDER BY 1 DESC, 2 DESC",
        "iit", paging.after.started_ms, paging.after.key, api_parameter(call, "q"));
    cJSON *items = cJSON_AddArrayToObject(document, "models");
    while (db_next(call->db, row) &&
           paging_takes(&paging, (struct place){db_integer(row, 0), db_integer(row, 1)}))
        write_model(call, db_text(row, 2), db_integer(row, 1), json_append_object(items));
    paging_write_next(&paging, document);
    return 0;
}
