/* GET /metrics: Prometheus's text format. docs/monitoring.md explains the series. */
#include <math.h>
#include <string.h>

#include "common/run/run.h"
#include "daemon/query/stored_run.h"
#include "daemon/routes/api.h"

enum { SHOWN_RUNS_MAX = 500 };

#define NEWEST_OF_MODEL                                                                            \
    "(SELECT key FROM runs WHERE model = own.model AND NOT imported"                               \
    " ORDER BY started_ms DESC, key DESC LIMIT 1)"

static const struct work_metric {
    const char *name, *help;
    double unit; /* in the database's units */
} work_metrics[BASIS_COUNT] = {
    [BASIS_FLOPS] = {"ampprof_flops_total", "FLOPs of matmul, conv and attention ops.", 1},
    [BASIS_BYTES] = {"ampprof_input_bytes_total", "Input bytes of floating ops that compute.", 1},
    [BASIS_CALLS] = {"ampprof_calls_total", "Calls of floating ops that compute.", 1},
    [BASIS_GPU_TIME] = {"ampprof_gpu_seconds_total", "Time of GPU kernels, without communication.",
                        1e9},
    [BASIS_TIME] = {"ampprof_op_seconds_total",
                    "Time of ops on their device, without communication.", 1e9},
};

static void begin_family(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Begins a line, up to the end of its first label. */
static void begin_model(struct buffer *out, const char *name, const char *model) {
    buffer_printf(out, "%s{model=\"", name);
    for (; *model; model++) {
        if (strchr("\\\"\n", *model))
            buffer_append_text(out, "\\");
        buffer_append(out, *model == '\n' ? "n" : model, 1);
    }
    buffer_append_text(out, "\"");
}

/* rate() misses the work with which a series first appears, and a sum over no series is empty and
 * not 0. So the dtypes that a model is likely to move between are there from its start. */
static bool is_always_shown(enum dtype dtype) {
    return dtype == DTYPE_FP32 || dtype == DTYPE_BF16 || dtype == DTYPE_FP16;
}

static void write_model_work(struct db *db, enum basis basis, const char *model, int64_t is_sampled,
                             struct buffer *out) {
    double work[DTYPE_COUNT] = {0};
    sqlite3_stmt *row = db_query(
        db, "SELECT dtype, work FROM work_counters WHERE (model, basis, sampled) = (?, ?, ?)",
        "tti", model, basis_names[basis], is_sampled);
    while (db_next(db, row)) {
        int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 0));
        if (dtype >= 0)
            work[dtype] = db_real(row, 1) / work_metrics[basis].unit;
    }
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (!(work[dtype] > 0 || is_always_shown(dtype)))
            continue;
        begin_model(out, work_metrics[basis].name, model);
        buffer_printf(out, ",sampled=\"%s\",dtype=\"%s\",low_precision=\"%s\"} %.17g\n",
                      is_sampled ? "true" : "false", dtype_names[dtype],
                      dtype_is_low_precision(dtype) ? "true" : "false", work[dtype]);
    }
}

static void write_work(struct db *db, enum basis basis, struct buffer *out) {
    begin_family(out, work_metrics[basis].name, "counter", work_metrics[basis].help);
    sqlite3_stmt *row = db_query(
        db, "SELECT DISTINCT model, sampled FROM work_counters WHERE basis = ? ORDER BY 1, 2", "t",
        basis_names[basis]);
    while (db_next(db, row))
        write_model_work(db, basis, db_text(row, 0), db_integer(row, 1), out);
}

static void write_overhead(struct db *db, struct buffer *out) {
    begin_family(out, "ampprof_overhead_ratio", "gauge",
                 "The estimated share of the time of each model's newest run that ampprof took.");
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT model, (SELECT overhead FROM runs WHERE model = known.model"
                 "  AND NOT imported AND overhead IS NOT NULL ORDER BY started_ms DESC LIMIT 1)"
                 " FROM (SELECT DISTINCT model FROM work_counters) AS known",
                 "");
    while (db_next(db, row)) {
        if (isnan(db_real(row, 1)))
            continue;
        begin_model(out, "ampprof_overhead_ratio", db_text(row, 0));
        buffer_printf(out, "} %.6g\n", db_real(row, 1));
    }
}

/* Also for a model whose runs counted no work, so that its `unknown` is seen. */
static void write_verdicts(struct db *db, struct buffer *out) {
    begin_family(
        out, "ampprof_verdict", "gauge",
        "1 for the state of the verdict on each model's newest run, and 0 for the others.");
    SCOPED(buffer) unweighed = {0};
    sqlite3_stmt *row = db_query(
        db,
        "SELECT key, own.model FROM (SELECT DISTINCT model FROM runs) AS own"
        " CROSS JOIN runs ON key = " NEWEST_OF_MODEL " ORDER BY started_ms DESC, key DESC LIMIT ?",
        "i", (int64_t)SHOWN_RUNS_MAX);
    while (db_next(db, row)) {
        SCOPED(run) run = {0};
        stored_run_load(db, db_integer(row, 0), WITH_VERDICT, DEFAULT_MEASURE, &run);
        for (int state = 0; state < VERDICT_STATE_COUNT; state++) {
            begin_model(out, "ampprof_verdict", db_text(row, 1));
            buffer_printf(out, ",state=\"%s\"} %d\n", verdict_state_names[state],
                          state == run.verdict.state);
        }
        if (isnan(run.coverage.unweighed))
            continue;
        begin_model(&unweighed, "ampprof_unweighed_ratio", db_text(row, 1));
        buffer_printf(&unweighed, "} %.6g\n", run.coverage.unweighed);
    }
    begin_family(out, "ampprof_unweighed_ratio", "gauge",
                 "The share of matmul, conv and attention calls in each model's newest run whose "
                 "FLOPs are not known.");
    buffer_append_text(out, buffer_text(&unweighed));
    db_check_memory(db, &unweighed);
}

/* A run that has stalled may be older than others of its model. */
static void write_health(struct db *db, struct buffer *out) {
    static const struct {
        const char *name, *help;
    } gauges[] = {
        {"ampprof_unhealthy", "1 if the run has a finding of the kind numerics, and else 0."},
        {"ampprof_loss_scale", "The scale of the run's gradient scaler."},
        {"ampprof_skipped_steps", "The steps that its gradient scaler has skipped."},
        {"ampprof_first_non_finite_step", "The first step whose loss was NaN or Inf."},
        {"ampprof_lost_updates_ratio",
         "The share of updates to low-precision weights that round away."},
        {"ampprof_underflow_ratio", "The share of fp16 gradients that underflow."},
    };
    struct buffer lines[COUNT_OF(gauges)] = {0};
    sqlite3_stmt *row = db_query(
        db,
        "SELECT key FROM runs WHERE key IN (SELECT run FROM sources WHERE state = 'running'"
        "  UNION SELECT " NEWEST_OF_MODEL " FROM (SELECT DISTINCT model FROM runs) AS own)"
        " ORDER BY status = 'running' DESC, started_ms DESC, key DESC LIMIT ?",
        "i", (int64_t)SHOWN_RUNS_MAX);
    while (db_next(db, row)) {
        SCOPED(run) run = {0};
        const bool is_suspect = stored_run_may_be_unhealthy(db, db_integer(row, 0));
        stored_run_load(db, db_integer(row, 0), is_suspect ? WITH_VERDICT : 0, DEFAULT_MEASURE,
                        &run);
        const struct run_health *health = &run.health;
        const double values[COUNT_OF(gauges)] = {run.verdict.state == STATE_UNHEALTHY ? 1
                                                 : run_was_probed(&run)               ? 0
                                                                                      : (double)NAN,
                                                 health->loss_scale,
                                                 count_or_nan(health->skipped_steps),
                                                 count_or_nan(health->first_non_finite_step),
                                                 health->lost_updates,
                                                 health->underflow};
        for (size_t i = 0; i < COUNT_OF(gauges); i++) {
            if (isnan(values[i]))
                continue;
            begin_model(&lines[i], gauges[i].name, or_else(run.facts.model, ""));
            buffer_printf(&lines[i], ",run=\"%s\",status=\"%s\"} %.15g\n", run.facts.id,
                          run_status_names[run.facts.status], values[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        begin_family(out, gauges[i].name, "gauge", gauges[i].help);
        buffer_append_text(out, buffer_text(&lines[i]));
        db_check_memory(db, &lines[i]);
        buffer_free(&lines[i]);
    }
}

static void write_runs(struct db *db, struct buffer *out) {
    int64_t counts[RUN_STATUS_COUNT] = {0};
    sqlite3_stmt *row = db_query(db, "SELECT status, count(*) FROM runs GROUP BY 1", "");
    while (db_next(db, row)) {
        int status = vocabulary_find(run_status_names, RUN_STATUS_COUNT, db_text(row, 0));
        if (status >= 0)
            counts[status] = db_integer(row, 1);
    }
    begin_family(out, "ampprof_runs", "gauge", "Runs in the database.");
    for (int status = 0; status < RUN_STATUS_COUNT; status++)
        buffer_printf(out, "ampprof_runs{status=\"%s\"} %lld\n", run_status_names[status],
                      (long long)counts[status]);
}

static void write_single(struct buffer *out, const char *name, const char *type, const char *help,
                         double value) {
    begin_family(out, name, type, help);
    buffer_printf(out, "%s %.17g\n", name, value);
}

static void write_daemon(const struct api_call *call, struct buffer *out) {
    const struct status *status = call->status;
    begin_family(out, "ampprof_build_info", "gauge", "The daemon's version.");
    buffer_append_text(out, "ampprof_build_info{version=\"" AMPPROF_VERSION "\"} 1\n");
    write_single(out, "ampprof_start_time_seconds", "gauge", "When the daemon started.",
                 (double)status->started_ms / 1000);
    write_single(out, "ampprof_database_bytes", "gauge", "The size of the database.",
                 (double)db_run(call->db, "PRAGMA page_count", "") *
                     (double)db_run(call->db, "PRAGMA page_size", ""));
#define WRITE_COUNTER(name, help)                                                                  \
    write_single(out, "ampprof_" #name "_total", "counter", help, (double)status->name);
    STATUS_COUNTERS(WRITE_COUNTER)
}

void route_metrics(const struct api_call *call, struct buffer *out) {
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        write_work(call->db, basis, out);
    write_overhead(call->db, out);
    write_verdicts(call->db, out);
    write_health(call->db, out);
    write_runs(call->db, out);
    write_daemon(call, out);
}
