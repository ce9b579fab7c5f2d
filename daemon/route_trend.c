/* GET /api/v1/trend: a model's or an op's coverage, by time or by version. */
#include <errno.h>
#include <string.h>

#include "common/document/lineup.h"
#include "common/document/read.h"
#include "daemon/dtype_changes.h"
#include "daemon/near.h"
#include "daemon/run_document.h"
#include "daemon/run_filter.h"

enum { DEFAULT_LIMIT = 100 };

struct point {
    int64_t run;
    bool is_static; /* one pass of a saved program, which is no match for a job's work */
    struct coverage coverage;
};

struct trend {
    struct db *db;
    struct run_filter filter;
    struct paging paging;
    const char *op;
    struct work_filter only;
    bool by_version;
    struct measure_by by;
    struct buffer points; /* struct point, newest first */
};

static int parse_trend(const struct api_call *call, struct trend *trend, struct error *error) {
    const char *order = api_parameter(call, "by"), *phase = api_parameter(call, "phase");
    *trend = (struct trend){
        .db = call->db,
        .op = api_parameter(call, "op"),
        .only = {phase, api_parameter(call, "device")},
        .by_version = order && strcmp(order, "version") == 0,
        .by = call->by,
    };
    if (run_filter_parse(call, &trend->filter, error) ||
        paging_parse(call, DEFAULT_LIMIT, &trend->paging, error))
        return -EINVAL;
    if (!trend->filter.model)
        return fail(error, EINVAL, "the parameter 'model' is missing");
    if (order && !trend->by_version && strcmp(order, "time") != 0)
        return fail(error, EINVAL, "a trend cannot go by '%s': use time or version", order);
    if (phase && vocabulary_find(phase_names, PHASE_COUNT, phase) < 0)
        return fail(error, EINVAL, "unknown phase '%s': use forward, backward or optimizer", phase);
    return 0;
}

static int check_op(const struct trend *trend, struct error *error) {
    struct db *db = trend->db;
    const char *model = trend->filter.model;
    /* From the newest run back, because that is where the op most likely is. */
    if (db_run(db,
               "SELECT 1 FROM runs WHERE model = ? AND EXISTS (SELECT 1 FROM series"
               "  CROSS JOIN run_counts ON run = runs.key AND series = series.key"
               "  WHERE op = ? AND series.kind = 'op') ORDER BY started_ms DESC",
               "tt", model, trend->op) > 0)
        return 0;
    error_set(error, "no run of '%s' has the op '%s'", model, trend->op);
    near_suggest(db,
                 db_query(db,
                          "SELECT DISTINCT op, op FROM (SELECT key FROM runs WHERE model = ?"
                          "  ORDER BY started_ms DESC LIMIT 20) AS recent"
                          " CROSS JOIN run_counts ON run = recent.key"
                          " CROSS JOIN series ON series.key = series WHERE kind = 'op'",
                          "t", model),
                 trend->op, error);
    return -ENOENT;
}

static void add_op_work(const struct trend *trend, int64_t run, struct coverage *coverage) {
    /* A run's coverage leaves out ops that only move data, but this one was asked for by name. */
    sqlite3_stmt *row = db_query(trend->db,
                                 "SELECT iif(class IN ('cast', 'memory', 'view'), 'other', class),"
                                 " iif(kind = 'op', dtype, to_dtype), iif(kind = 'op', calls, 0),"
                                 " flops, bytes, gpu_ns"
                                 " FROM series CROSS JOIN run_counts ON run = ?1 AND series = key"
                                 " WHERE op = ?2 AND kind IN ('op', 'kernel')"
                                 " AND (?3 IS NULL OR phase = ?3) AND (?4 IS NULL OR device = ?4)",
                                 "ittt", run, trend->op, trend->only.phase, trend->only.device);
    run_add_work(trend->db, row, coverage);
}

static void add_point(struct trend *trend, int64_t run) {
    struct point point = {.run = run};
    point.is_static =
        db_run(trend->db, "SELECT kind = 'static' FROM runs WHERE key = ?", "i", run) > 0;
    if (trend->op)
        add_op_work(trend, run, &point.coverage);
    else
        run_add_totals(trend->db, run, trend->only, &point.coverage);
    buffer_append(&trend->points, &point, sizeof point);
}

static void choose_runs(struct trend *trend) {
    sqlite3_stmt *runs = run_filter_start(trend->db, &trend->filter, trend->paging.after);
    for (struct place run; run_filter_next(trend->db, &trend->filter, runs, &run) &&
                           paging_takes(&trend->paging, run);)
        add_point(trend, run.key);
}

static void choose_versions(struct trend *trend) {
    struct db *db = trend->db;
    struct run_filter filter = trend->filter;
    sqlite3_stmt *version =
        db_query(db,
                 "SELECT first_ms, first_run, version FROM versions"
                 " WHERE model = ?1 AND (first_ms, first_run) < (?2, ?3)"
                 " AND (?4 IS NULL OR version = ?4) ORDER BY first_ms DESC, first_run DESC",
                 "tiit", filter.model, trend->paging.after.started_ms, trend->paging.after.key,
                 filter.version);
    while (db_next(db, version)) {
        filter.version = db_text(version, 2);
        int64_t run = run_filter_newest_with_data(db, &filter);
        if (run < 0)
            continue;
        if (!paging_takes(&trend->paging,
                          (struct place){db_integer(version, 0), db_integer(version, 1)}))
            break;
        add_point(trend, run);
    }
}

/* Of the static runs, or of the others. Negative if none of them has data. */
static int common_basis(struct db *db, const struct point *points, size_t count, bool of_static) {
    int basis = -1;
    for (size_t i = 0; i < count; i++) {
        int own =
            points[i].is_static == of_static ? coverage_default_basis(&points[i].coverage) : -1;
        /* A job that died before its first matmul must not move the whole trend to calls. */
        if (own == BASIS_CALLS && run_data_of(db, points[i].run) == RUN_HAS_DATA)
            return BASIS_CALLS;
        basis = own < 0 || basis == BASIS_FLOPS ? basis : own;
    }
    return basis;
}

/* `last` is the framework of the last point that had one, and becomes this one's. */
static void write_upgrade(struct buffer *last, cJSON *point) {
    const cJSON *run = member(point, "run");
    const char *framework = text_of(run, "framework"), *version = text_of(run, "framework_version");
    struct buffer own = {0};
    if (framework && version)
        buffer_printf(&own, "%s %s", framework, version);
    if (own.size && last->size && strcmp(own.data, last->data) != 0) {
        cJSON *upgrade = cJSON_AddObjectToObject(point, "upgrade");
        json_add_text(upgrade, "from", last->data);
        json_add_text(upgrade, "to", own.data);
    } else {
        cJSON_AddNullToObject(point, "upgrade");
    }
    if (own.size) {
        buffer_free(last);
        *last = own;
    }
}

static void write_first_change(const cJSON *points, cJSON *document) {
    const cJSON *point;
    cJSON_ArrayForEach(point, points) {
        cJSON *change = cJSON_Duplicate(cJSON_GetArrayItem(member(point, "changes"), 0), true);
        if (!change)
            continue;
        json_add_text(change, "run", text_of(member(point, "run"), "id"));
        json_add_text(change, "version", text_of(member(point, "run"), "version"));
        json_add_item(document, "first_change", change);
        return;
    }
    cJSON_AddNullToObject(document, "first_change");
}

static int write_points(struct trend *trend, cJSON *document, struct error *error) {
    const struct point *points = (const struct point *)trend->points.data;
    size_t count = trend->points.size / sizeof *points;
    if (trend->by.basis < 0)
        trend->by.basis = common_basis(trend->db, points, count, false);
    if (trend->by.basis < 0)
        trend->by.basis = common_basis(trend->db, points, count, true);
    json_add_text(document, "basis", trend->by.basis < 0 ? NULL : basis_names[trend->by.basis]);

    cJSON *list = cJSON_AddArrayToObject(document, "points");
    struct dtype_changes changes = {.db = trend->db, .op = trend->op, .only = trend->only};
    struct buffer last_framework = {0};
    double last_static = NAN, last_executed = NAN;
    while (count--) {
        const struct point *point = &points[count];
        cJSON *object = json_append_object(list);
        double share = coverage_share(&point->coverage, trend->by);
        run_write_facts(trend->db, point->run, object);
        coverage_write(&point->coverage, trend->by, object);
        run_write_gpu_shares(trend->db, point->run, object);
        double *last = point->is_static ? &last_static : &last_executed;
        json_add_share(object, "delta", without_rounding_error(share - *last));
        *last = isnan(share) ? *last : share;
        write_upgrade(&last_framework, object);
        dtype_changes_write(&changes, point->run, object);
        if (trend->op)
            run_write_op(trend->db, point->run, trend->op, trend->only, object);
    }
    write_first_change(list, document);
    buffer_free(&last_framework);
    dtype_changes_free(&changes);
    return changes.failed || trend->points.failed ? fail(error, ENOMEM, "out of memory") : 0;
}

int route_trend(const struct api_call *call, cJSON *document, struct error *error) {
    struct trend trend;
    int result = parse_trend(call, &trend, error);
    if (!result)
        result = run_filter_check_names(call->db, &trend.filter, error);
    if (!result && trend.op)
        result = check_op(&trend, error);
    if (result)
        return result;
    (trend.by_version ? choose_versions : choose_runs)(&trend);
    json_add_text(document, "model", trend.filter.model);
    json_add_text(document, "op", trend.op);
    json_add_text(document, "by", trend.by_version ? "version" : "time");
    result = write_points(&trend, document, error);
    paging_write_next(&trend.paging, document);
    buffer_free(&trend.points);
    return result;
}
