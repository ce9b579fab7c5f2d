/* GET /api/v1/trend: a model's, an op's or a module's coverage, or a reason's share, by time or by
 * version. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/user_spelling.h"
#include "daemon/query/dtype_changes.h"
#include "daemon/query/module_work.h"
#include "daemon/query/reason_work.h"
#include "daemon/query/run_filter.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"

enum { DEFAULT_LIMIT = 100 };

struct point {
    int64_t run;
    bool is_static; /* one pass of a saved program, which is no match for a job's work */
    bool has_module;
    struct coverage coverage;
    struct reason_work reason;
};

struct trend {
    struct db *db;
    struct run_filter filter;
    struct paging paging;
    const char *op, *module, *reason; /* at most one is set */
    int basis; /* of the shares: that of `by`, unless the reason has its own */
    struct work_filter only;
    bool by_version;
    struct measure_by by;
    struct buffer points; /* struct point, newest first */
};

static int parse_subject(const struct api_call *call, struct trend *trend, struct error *error) {
    const char *reason = api_parameter(call, "reason");
    trend->module = api_parameter(call, "module");
    if (!!api_parameter(call, "op") + !!trend->module + !!reason > 1)
        return fail(error, EINVAL,
                    "a trend follows one op, module or reason: name only one of them");
    if (trend->module && trend->by.basis == BASIS_GPU_TIME)
        return fail(error, EINVAL,
                    "GPU time is not kept by module: use flops, bytes, calls or time");
    if (reason && (trend->only.phase || trend->only.device))
        return fail(error, EINVAL, "a reason's share is of the whole run: leave out the %s",
                    trend->only.phase ? "phase" : "device");
    return reason ? reason_select(reason, &trend->reason, error) : 0;
}

static int parse_trend(const struct api_call *call, struct trend *trend, struct error *error) {
    const char *order = api_parameter(call, "by");
    *trend =
        (struct trend){.db = call->db, .by_version = typed_is(order, "version"), .by = call->by};
    if (run_filter_parse(call, &trend->filter, error) ||
        paging_parse(call, DEFAULT_LIMIT, &trend->paging, error))
        return -EINVAL;
    if (!trend->filter.model)
        return fail(error, EINVAL, "the parameter 'model' is missing");
    if (order && !trend->by_version && !typed_is(order, "time"))
        return fail(error, EINVAL, "a trend cannot go by '%s': use time or version", order);
    trend->only.device = trend->filter.device;
    if (api_choice(call, "phase", phase_names, PHASE_COUNT, "forward, backward or optimizer",
                   &trend->only.phase, error))
        return -EINVAL;
    return parse_subject(call, trend, error);
}

static void add_op_work(const struct trend *trend, int64_t run, struct coverage *coverage) {
    /* A run's coverage leaves out ops that only move data, but this one was asked for by name. */
    sqlite3_stmt *row =
        db_query(trend->db,
                 "SELECT iif(basis_includes('calls', class), class, 'other'),"
                 " iif(kind = 'op', dtype, to_dtype), iif(kind = 'op', calls, 0),"
                 " flops, bytes, iif(kind = 'op', 0, time_ns), iif(kind = 'op', time_ns, 0)"
                 " FROM series CROSS JOIN run_counts ON run = ?1 AND series = key"
                 " WHERE op = ?4 AND kind IN ('op', 'kernel')" AND_WORK_FILTER,
                 "ittt", run, trend->only.phase, trend->only.device, trend->op);
    run_add_work(trend->db, row, coverage);
}

static void add_point(struct trend *trend, int64_t run) {
    struct point point = {.run = run};
    point.is_static =
        db_run(trend->db, "SELECT kind = 'static' FROM runs WHERE key = ?", "i", run) > 0;
    if (trend->op)
        add_op_work(trend, run, &point.coverage);
    else if (trend->module)
        point.has_module =
            module_work_add(trend->db, run, trend->module, trend->only, &point.coverage);
    else
        run_add_totals(trend->db, run, trend->only, &point.coverage);
    if (trend->reason)
        point.reason = reason_work_of(trend->db, run, trend->reason, &point.coverage);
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
    int basis = -1, of_setups = -1;
    for (size_t i = 0; i < count; i++) {
        int own =
            points[i].is_static == of_static ? coverage_default_basis(&points[i].coverage) : -1;
        /* A job that died before its first matmul must not move the whole trend to calls. */
        if (own == BASIS_CALLS && basis != BASIS_CALLS &&
            run_data_of(db, points[i].run) != RUN_HAS_DATA)
            of_setups = own;
        else
            basis = coverage_shared_basis(basis, own);
    }
    return basis < 0 ? of_setups : basis;
}

/* A reason's basis is that of its findings. If they differ, the later basis counts more kinds of
 * work. A reason with no finding may still have work, as a norm has, that only its bytes show. */
static int reason_basis(const struct point *points, size_t count) {
    int of_findings = -1;
    bool has_flops = false, has_bytes = false;
    for (size_t i = 0; i < count; i++) {
        of_findings = MAX(of_findings, points[i].reason.finding_basis);
        has_flops |= points[i].reason.shares[BASIS_FLOPS] > 0;
        has_bytes |= points[i].reason.shares[BASIS_BYTES] > 0;
    }
    return of_findings < 0 && has_bytes && !has_flops ? BASIS_BYTES : of_findings;
}

static void choose_basis(struct trend *trend, const struct point *points, size_t count) {
    trend->basis =
        trend->by.basis < 0 && trend->reason ? reason_basis(points, count) : trend->by.basis;
    if (trend->basis < BASIS_COUNT)
        trend->by.basis = trend->basis;
    if (trend->by.basis < 0)
        trend->by.basis = common_basis(trend->db, points, count, false);
    if (trend->by.basis < 0)
        trend->by.basis = common_basis(trend->db, points, count, true);
    if (trend->basis < 0)
        trend->basis = trend->by.basis;
}

/* What a point is compared with. A saved program lacks backward passes and the casts of autocast,
 * so static runs have one of their own. */
struct lineage {
    double share; /* of the last point with data */
    struct dtype_changes changes;
};

/* `last` is the framework of the last point that had one, and becomes this one's. */
static struct upgrade find_upgrade(struct buffer *last, struct run *run) {
    const char *framework = run->facts.framework, *version = run->facts.framework_version;
    if (!framework || !version)
        return (struct upgrade){0};
    const char *from = run_keep_buffer(run, last);
    buffer_clear(last);
    buffer_printf(last, "%s %s", framework, version);
    const char *to = run_keep_buffer(run, last);
    return (struct upgrade){*from && strcmp(from, to) != 0, from, .to = to};
}

static struct trend_point describe_point(const struct trend *trend, const struct point *point,
                                         struct lineage *lineage, struct run *run) {
    run->coverage = coverage_measure(&point->coverage, trend->by);
    struct trend_point told = {.share = coverage_share(&point->coverage, trend->by)};
    if (trend->reason && trend->basis >= 0)
        told.share = point->reason.shares[trend->basis];
    reason_list_numerics(trend->db, point->run, run, &told.numerics);
    told.delta = without_rounding_error(told.share - lineage->share);
    lineage->share = isnan(told.share) ? lineage->share : told.share;
    if (!trend->module || point->has_module)
        dtype_changes_add(&lineage->changes, point->run, run, &told);
    return told;
}

static cJSON *create_first_change(const struct run *run, const struct dtype_change *change) {
    cJSON *object = cJSON_CreateObject();
    run_json_write_fields(&dtype_changes_type, change, object);
    json_add_text(object, "run", run->facts.id);
    json_add_text(object, "version", run->facts.version);
    return object;
}

static int write_points(const struct api_call *call, const struct trend *trend,
                        const struct point *points, size_t count, cJSON *document,
                        struct error *error) {
    cJSON *list = cJSON_AddArrayToObject(document, "points"), *first_change = NULL;
    struct lineage executed = {NAN, {trend->db, trend->op, trend->module, .only = trend->only}};
    struct lineage saved = executed;
    SCOPED(buffer) framework = {0};
    bool failed = trend->points.failed;
    while (count--) {
        const struct point *point = &points[count];
        cJSON *object = json_append_object(list);
        SCOPED(run) run = {0};
        stored_run_load(call->db, point->run, WITH_GPU, call->by, &run);
        struct trend_point told =
            describe_point(trend, point, point->is_static ? &saved : &executed, &run);
        told.upgrade = find_upgrade(&framework, &run);
        run_json_write_whole(&run, object);
        run_json_write_fields(&trend_point_type, &told, object);
        if (trend->op) {
            stored_run_load_op(trend->db, point->run, trend->op, trend->only, &run);
            run_json_add(object, "ops", &ops_type, &run.ops);
        }
        if (!first_change && told.changes.count)
            first_change = create_first_change(&run, told.changes.items);
        failed |= run.failed;
        fields_free(&trend_point_type, &told);
    }
    json_add_item(document, "first_change", first_change ? first_change : cJSON_CreateNull());
    failed |= framework.failed || executed.changes.failed || saved.changes.failed;
    dtype_changes_free(&executed.changes);
    dtype_changes_free(&saved.changes);
    return failed ? fail(error, ENOMEM, "out of memory") : 0;
}

/* An earlier page may have had the module. */
static int check_module(const struct api_call *call, const struct trend *trend,
                        const struct point *points, size_t count, struct error *error) {
    for (size_t i = 0; i < count; i++)
        if (points[i].has_module)
            return 0;
    return api_parameter(call, "cursor")
               ? 0
               : module_check(trend->db, trend->filter.model, trend->module, error);
}

static int write_trend(const struct api_call *call, struct trend *trend, cJSON *document,
                       struct error *error) {
    const struct point *points = (const struct point *)trend->points.data;
    size_t count = trend->points.size / sizeof *points;
    int result = trend->module ? check_module(call, trend, points, count, error) : 0;
    if (result)
        return result;
    choose_basis(trend, points, count);
    json_add_text(document, "model", trend->filter.model);
    json_add_text(document, "op", trend->op);
    json_add_text(document, "module", trend->module);
    json_add_text(document, "reason", trend->reason);
    json_add_item(document, "reasons",
                  cJSON_CreateStringArray(reason_names + 1, REASON_COUNT - 1)); /* without "" */
    json_add_text(document, "by", trend->by_version ? "version" : "time");
    json_add_text(document, "basis", word_name(basis_names, (word_index)trend->basis));
    result = write_points(call, trend, points, count, document, error);
    paging_write_next(&trend->paging, document);
    return result;
}

int route_trend(const struct api_call *call, cJSON *document, struct error *error) {
    const char *typed_op = api_parameter(call, "op");
    char op[ROW_NAME_MAX + 1];
    struct trend trend;
    int result = parse_trend(call, &trend, error);
    if (!result)
        result = run_filter_check_names(call->db, &trend.filter, error);
    if (!result && typed_op)
        result = op_select(call->db, trend.filter.model, typed_op, op, error);
    if (result)
        return result;
    trend.op = typed_op ? op : NULL;
    (trend.by_version ? choose_versions : choose_runs)(&trend);
    result = write_trend(call, &trend, document, error);
    buffer_free(&trend.points);
    return result;
}
