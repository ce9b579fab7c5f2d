/* GET /api/v1/matrix: op by version, for a model or for the runs that are named. */
#include <errno.h>

#include "common/compare/compare.h"
#include "daemon/query/run_filter.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"

enum { DEFAULT_LIMIT = 8 };

struct columns {
    int64_t runs[ALIGNED_RUNS_MAX];
    size_t count;
};

static int select_versions(const struct api_call *call, const char *model, struct columns *columns,
                           struct error *error) {
    int64_t limit = DEFAULT_LIMIT;
    int result = api_limit(call, ALIGNED_RUNS_MAX, &limit, error);
    if (result || (result = model_check(call->db, model, error)))
        return result;
    struct run_filter filter = ANY_RUN;
    filter.model = model;
    sqlite3_stmt *row = db_query(
        call->db,
        "SELECT version FROM (SELECT version, first_ms, first_run FROM versions WHERE model = ?"
        " ORDER BY first_ms DESC, first_run DESC LIMIT ?) ORDER BY first_ms, first_run",
        "ti", model, limit);
    while (db_next(call->db, row)) {
        filter.version = db_text(row, 0);
        columns->runs[columns->count++] = run_filter_newest_with_data(call->db, &filter);
    }
    return 0;
}

static int select_columns(const struct api_call *call, struct columns *columns,
                          struct error *error) {
    const char *model = api_parameter(call, "model"), *selectors[WIRE_PARAMETERS_MAX];
    size_t count = api_parameters(call, "run", selectors);
    if (model ? count > 0 : count == 0)
        return fail(error, EINVAL, "give either model=MODEL, or run=RUN for each column");
    if (model)
        return select_versions(call, model, columns, error);
    if (api_parameter(call, "limit"))
        return fail(error, EINVAL, "the parameter 'limit' goes with 'model', not with 'run'");
    if (count > ALIGNED_RUNS_MAX)
        return fail(error, EINVAL, "the parameter 'run' can be given at most %d times",
                    ALIGNED_RUNS_MAX);
    int result = 0;
    for (; !result && columns->count < count; columns->count++)
        result =
            run_select(call->db, selectors[columns->count], &columns->runs[columns->count], error);
    return result;
}

int route_matrix(const struct api_call *call, cJSON *document, struct error *error) {
    struct columns columns = {0};
    int result = select_columns(call, &columns, error);
    if (result)
        return result;
    struct run runs[ALIGNED_RUNS_MAX];
    const struct run *pointers[ALIGNED_RUNS_MAX];
    for (size_t i = 0; i < columns.count; i++) {
        stored_run_load(call->db, columns.runs[i], WITH_ROWS | WITH_GPU, call->by, &runs[i]);
        pointers[i] = &runs[i];
    }
    result = compare_matrix(pointers, columns.count, call->by, document, error);
    for (size_t i = 0; i < columns.count; i++)
        run_free(&runs[i]);
    return result;
}
