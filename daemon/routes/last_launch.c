/* GET /api/v1/last-launch/RUN: which of a run's wrappers ended last, or null if that is not known.
 * Wrappers that end together all find the run over, and this lets only one print its summary. */
#include "daemon/query/run_select.h"
#include "daemon/routes/api.h"

int route_last_launch(const struct api_call *call, cJSON *document, struct error *error) {
    int64_t key;
    int result = run_select(call->db, call->argument, &key, error);
    if (result)
        return result;
    sqlite3_stmt *row = db_query(call->db, "SELECT last_launch FROM runs WHERE key = ?", "i", key);
    json_add_text(document, "source", db_next(call->db, row) ? db_text(row, 0) : NULL);
    sqlite3_reset(row);
    return 0;
}
