/* GET /metrics: Prometheus's text format. docs/monitoring.md explains the series. */
#include <math.h>
#include <string.h>

#include "common/document/run_names.h"
#include "daemon/api.h"

static const struct work_metric {
    const char *name, *help;
    double unit; /* in the database's units */
} work_metrics[BASIS_COUNT] = {
    [BASIS_FLOPS] = {"ampprof_flops_total", "FLOPs of matmul, conv and attention ops.", 1},
    [BASIS_BYTES] = {"ampprof_input_bytes_total", "Input bytes of floating ops that compute.", 1},
    [BASIS_CALLS] = {"ampprof_calls_total", "Calls of floating ops that compute.", 1},
    [BASIS_GPU_TIME] = {"ampprof_gpu_seconds_total", "Time of GPU kernels, without communication.",
                        1e9},
};

static void begin_family(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_label_value(struct buffer *out, const char *text) {
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            buffer_append_text(out, "\\");
        buffer_append(out, *text == '\n' ? "n" : text, 1);
    }
}

/* rate() misses the work with which a series first appears, and a sum over no series is empty and
 * not 0. So the dtypes that a model is likely to move between are there from its start. */
static bool is_always_shown(enum dtype dtype) {
    return dtype == DTYPE_FP32 || dtype == DTYPE_BF16 || dtype == DTYPE_FP16;
}

/* The series of one metric that differ only in their dtype. */
struct model_work {
    struct buffer labels;
    double work[DTYPE_COUNT];
};

static void write_model_work(struct buffer *out, const struct work_metric *metric,
                             const struct model_work *model) {
    for (int dtype = 0; model->labels.size && dtype < DTYPE_COUNT; dtype++)
        if (model->work[dtype] > 0 || is_always_shown(dtype))
            buffer_printf(out, "%s{%s,dtype=\"%s\",low_precision=\"%s\"} %.17g\n", metric->name,
                          model->labels.data, dtype_names[dtype],
                          dtype_is_low_precision(dtype) ? "true" : "false",
                          model->work[dtype] / metric->unit);
}

static void write_work(struct db *db, enum basis basis, struct buffer *out) {
    const struct work_metric *metric = &work_metrics[basis];
    begin_family(out, metric->name, "counter", metric->help);
    struct model_work model = {0};
    struct buffer labels = {0};
    sqlite3_stmt *row = db_query(
        db, "SELECT model, sampled, dtype, work FROM work_counters WHERE basis = ? ORDER BY 1, 2",
        "t", basis_names[basis]);
    while (db_next(db, row)) {
        buffer_clear(&labels);
        buffer_append_text(&labels, "model=\"");
        write_label_value(&labels, db_text(row, 0));
        buffer_printf(&labels, "\",sampled=\"%s\"", db_integer(row, 1) ? "true" : "false");
        if (strcmp(buffer_text(&labels), buffer_text(&model.labels)) != 0) {
            write_model_work(out, metric, &model);
            memset(model.work, 0, sizeof model.work);
            buffer_clear(&model.labels);
            buffer_append_text(&model.labels, buffer_text(&labels));
        }
        int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, db_text(row, 2));
        if (dtype >= 0)
            model.work[dtype] = db_real(row, 3);
    }
    write_model_work(out, metric, &model);
    out->failed |= labels.failed || model.labels.failed;
    buffer_free(&labels);
    buffer_free(&model.labels);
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
        buffer_append_text(out, "ampprof_overhead_ratio{model=\"");
        write_label_value(out, db_text(row, 0));
        buffer_printf(out, "\"} %.6g\n", db_real(row, 1));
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
    write_runs(call->db, out);
    write_daemon(call, out);
}
