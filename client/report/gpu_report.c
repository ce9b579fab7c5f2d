#include "client/report/gpu_report.h"

#include <stdio.h>

#include "common/model/vocabulary.h"
#include "common/run/gpu_time.h"
#include "common/run/kernel_label.h"

enum { MISSES_SHOWN = 3 };

static void write_count(struct buffer *out, double count, const char *what) {
    if (count > 0)
        buffer_printf(out, "; %.0f kernel%s %s", count, count == 1 ? "" : "s", what);
}

void gpu_report_write_totals(struct buffer *out, const struct run *run) {
    const struct run_gpu *gpu = &run->gpu;
    if (!gpu->is_known)
        return;
    double kernels = count_or_nan(gpu->kernels), time = count_or_nan(gpu->time_ns);
    double computing = gpu_time_of(&run->gpu, NULL, COMPUTING_KERNELS), traced = gpu->traced_share;
    bool is_estimate = gpu->is_estimated > 0;
    buffer_printf(out, "GPU%s: %s in %s kernel%s", is_estimate ? ", estimated" : "",
                  label_duration(time).text, label_count(kernels).text, kernels == 1 ? "" : "s");
    bool communicates = computing < time;
    if (communicates)
        buffer_printf(out, ", %s of it communication", label_percent(1 - computing / time).text);
    if (!isnan(gpu->tensor_core))
        buffer_printf(out, "; Tensor Cores ran %s of %s", label_percent(gpu->tensor_core).text,
                      communicates ? "the rest" : "that time");
    double unsure = gpu_time_of(gpu, NULL, TENSOR_CORE_UNKNOWN);
    if (unsure > 0)
        buffer_printf(out, ", and perhaps another %s", label_percent(unsure / computing).text);
    if (!isnan(traced) && run->facts.kind != RUN_TRACE)
        buffer_printf(out, "; %s of the run was traced", label_percent(traced).text);
    write_count(out, kernels - count_or_nan(gpu->attributed), "had no op");
    write_count(out, count_or_nan(gpu->dropped), "went unrecorded");
    write_count(out, count_or_nan(gpu->untimed), "had no time");
}

void gpu_report_write_misses(struct buffer *out, const struct run *run) {
    struct ranking ranking = gpu_rank_rows(run, BY_MISSED_TIME);
    double total = gpu_time_of(&run->gpu, NULL, COMPUTING_KERNELS);
    for (size_t i = 0, shown = 0; i < ranking.count && shown < MISSES_SHOWN;
         i = gpu_end_of_op(ranking, i)) {
        const struct gpu_row *row = ranking.rows[i].row;
        if (!(ranking.rows[i].op_missed_time > 0))
            break;
        buffer_printf(out, "%s%s (%s, %s) %s",
                      shown++ ? ", " : "missed the Tensor Cores, by GPU time: ",
                      or_else(row->op, "?"), or_else(word_name(dtype_names, row->dtype), "?"),
                      or_else(word_name(phase_names, row->phase), "?"),
                      label_percent(ranking.rows[i].op_missed_time / total).text);
    }
    free(ranking.rows);
}

static bool used_gpu(const struct run *run) {
    FOR_EACH(op, run->ops)
        if (op_row_is_on_gpu(op))
            return true;
    return run->gpu.is_known;
}

static void write_note(struct buffer *out, const struct run *run) {
    const char *note = run->facts.gpu_note;
    if (note)
        buffer_printf(out, "%s: %s", run->gpu.is_known ? "GPU" : "no GPU data", note);
}

void gpu_report_write_note(struct buffer *out, const struct run *run) {
    if (used_gpu(run))
        write_note(out, run);
}

static void print_kernels(const struct run *run, enum format format) {
    bool is_estimate = run->gpu.is_estimated > 0;
    const struct column columns[] = {
        {"op", false},           {"dtype", false},
        {"phase", false},        {"kernel", false},
        {"kernel dtype", false}, {"Tensor Cores", false},
        {"kernels", true},       {is_estimate ? "estimated time" : "time", true},
        {"share", true},         {0}};
    struct table table = {.columns = columns, .format = format};
    struct ranking ranking = gpu_rank_rows(run, BY_OP_TIME);
    double total = gpu_time_of(&run->gpu, NULL, COMPUTING_KERNELS);
    for (size_t i = 0; i < ranking.count; i++) {
        const struct gpu_row *row = ranking.rows[i].row;
        table_add(&table, or_else(row->op, "(no op)"));
        table_add(&table, row->op ? word_name(dtype_names, row->dtype) : NULL);
        table_add(&table, word_name(phase_names, row->phase));
        table_add(&table, label_kernel(or_else(row->kernel, "?")).text);
        table_add(&table, dtype_names[row->kernel_dtype]);
        table_add(&table, tensor_core_names[row->tensor_core]);
        table_add_amount(&table, (double)row->kernels, label_count);
        table_add_amount(&table, ranking.rows[i].time, label_duration);
        table_add_amount(&table, gpu_row_share(row, total), label_percent);
    }
    free(ranking.rows);
    table_print(&table);
}

void gpu_report_print(const struct run *run, enum format format) {
    SCOPED(buffer) note = {0};
    if (!used_gpu(run))
        write_note(&note, run);
    if (note.size) {
        putchar('\n');
        print_paragraph(format, buffer_text(&note));
    }
    if (run->gpu.rows.count) {
        putchar('\n');
        print_kernels(run, format);
    }
}
