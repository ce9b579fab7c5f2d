#include "client/report/summary.h"

#include <string.h>

#include "client/report/finding_report.h"
#include "client/report/gpu_report.h"
#include "client/report/shares.h"
#include "client/report/summary_findings.h"
#include "common/run/cost_text.h"
#include "common/run/health_text.h"
#include "common/run/op_share.h"
#include "common/run/rank_text.h"
#include "common/run/step_time.h"
#include "common/run/verdict.h"

enum { LARGEST_SHOWN = 3, FINDINGS_SHOWN = 3, BLIND_SPOTS_SHOWN = 3, CHANGES_SHOWN = 3 };

static bool is_job_without_mixed_precision(const struct run *run) {
    return run->facts.kind == RUN_LIVE && !run_has_low_precision(run) &&
           coverage_has_basis(&run->coverage, BASIS_CALLS);
}

static void write_autocast(struct buffer *out, const struct run *run) {
    const char *dtype = word_name(dtype_names, run->facts.amp.dtype), *level = run->facts.amp.level;
    if (run->facts.kind == RUN_STATIC)
        buffer_append_text(out, ", saved program");
    else if (dtype || (level && strcmp(level, "O0") != 0))
        buffer_printf(out, ", %s%sautocast%s%s", or_else(dtype, ""), dtype ? " " : "",
                      level ? " at " : "", or_else(level, ""));
    else if (run->coverage.basis == BASIS_GPU_TIME && !run->facts.is_complete)
        return; /* the ops that would tell were not seen */
    else if (run_has_low_precision(run))
        buffer_append_text(out, ", low-precision tensors and no autocast");
    else if (!verdict_lacks_dtypes(run))
        buffer_append_text(out, ", no autocast");
}

static void write_setting(struct buffer *out, const struct run *run) {
    const struct run_facts *facts = &run->facts;
    buffer_printf(out, " (%s%s%s%s", or_else(facts->framework, "unknown framework"),
                  facts->framework_version ? " " : "", or_else(facts->framework_version, ""),
                  facts->kind == RUN_TRACE ? " trace" : "");
    write_autocast(out, run);
    if (facts->steps > 0)
        buffer_printf(out, ", %lld step%s", (long long)facts->steps, facts->steps == 1 ? "" : "s");
    if (facts->ranks > 1)
        buffer_printf(out, ", %lld ranks", (long long)facts->ranks);
    buffer_append_text(out, facts->is_sampled ? ", sampled)" : ")");
}

static void write_verdict(struct buffer *out, const struct run *run) {
    const struct coverage_shares *coverage = &run->coverage;
    if (coverage->dtype >= 0 && !isnan(coverage->covered))
        verdict_write_share(out, run, coverage->covered, dtype_names[coverage->dtype]);
    else
        verdict_write_with_findings(out, run);
    if (!isnan(coverage->covered))
        write_setting(out, run);
}

static void write_previous(struct buffer *out, const struct run *run) {
    const struct run_previous *previous = &run->previous;
    if (!previous->is_known || isnan(previous->delta))
        return;
    buffer_printf(out, "since version %s: coverage by %s ", or_else(previous->version, "?"),
                  label_basis(previous->basis));
    if (previous->delta == 0)
        buffer_append_text(out, "is unchanged");
    else
        buffer_printf(out, "%s by %s points; see 'ampprof diff %s %s'",
                      previous->delta < 0 ? "fell" : "rose", label_points(previous->delta).text + 1,
                      label_id(or_else(previous->id, "?")).text, label_id(run->facts.id).text);
}

/* Calls mislead and time varies, so each appears only as the headline. Ops that miss the work
 * mislead too. */
static void write_shares(struct buffer *out, const struct run *run) {
    const struct coverage work = run_work(run);
    if (run->coverage.basis == BASIS_GPU_TIME && coverage_default_basis(&work) == BASIS_GPU_TIME) {
        buffer_append_text(out, "by GPU time, as the ops miss most of the work: ");
        label_write_shares(out, run->coverage.of[BASIS_GPU_TIME], label_percent);
        return;
    }
    shares_write_bases(out, &run->coverage,
                       (1u << BASIS_CALLS | 1u << BASIS_TIME) &
                           ~(run->coverage.basis < 0 ? 0 : 1u << run->coverage.basis));
}

static void write_unweighed(struct buffer *out, const struct run *run) {
    const struct op_row *commonest = NULL;
    FOR_EACH(row, run->ops)
        if (op_row_is_unweighed(row) && (!commonest || row->calls > commonest->calls))
            commonest = row;
    if (commonest && run->coverage.basis == BASIS_FLOPS)
        buffer_printf(out,
                      "FLOPs leave out %s of matmul, conv and attention calls, such as %s in %s",
                      label_percent(run->coverage.unweighed).text, commonest->op,
                      dtype_names[commonest->dtype]);
}

/* Fills `largest`, largest first, and leaves NULL where there are too few. */
static void find_largest(const struct run *run, int basis,
                         const struct op_row *largest[LARGEST_SHOWN]) {
    FOR_EACH(op, run->ops) {
        const struct op_row *candidate =
            dtype_is_wide(op->dtype) && op_work_on(&run->gpu, op, basis) > 0 ? op : NULL;
        for (size_t i = 0; candidate && i < LARGEST_SHOWN; i++) {
            const struct op_row *held = largest[i];
            if (!held ||
                op_work_on(&run->gpu, candidate, basis) > op_work_on(&run->gpu, held, basis)) {
                largest[i] = candidate;
                candidate = held;
            }
        }
    }
}

static void write_largest_wide_work(struct buffer *out, const struct run *run) {
    /* Time weighs ops better than calls do. When no matmul is in fp32, bytes still show what is. */
    bool by_time = run->coverage.basis == BASIS_CALLS && run->gpu.is_known;
    const int bases[] = {by_time ? BASIS_GPU_TIME : run->coverage.basis, BASIS_BYTES};
    for (size_t b = 0; b < COUNT_OF(bases) && !out->size; b++) {
        const struct op_row *largest[LARGEST_SHOWN] = {NULL};
        double total = ops_total_work(&run->gpu, run->ops, &run->coverage, bases[b]);
        if (isnan(total))
            continue;
        find_largest(run, bases[b], largest);
        for (size_t i = 0; i < LARGEST_SHOWN && largest[i]; i++) {
            if (i == 0)
                buffer_printf(out, "largest fp32 work, by %s: ", label_basis(bases[b]));
            buffer_printf(out, "%s%s (%s%s) %s", i ? ", " : "", largest[i]->op,
                          phase_names[largest[i]->phase],
                          largest[i]->dtype == DTYPE_FP64 ? ", fp64" : "",
                          label_percent(op_work_on(&run->gpu, largest[i], bases[b]) / total).text);
        }
    }
}

static void write_health(struct buffer *out, const struct run *run) {
    buffer_append_text(out, "health: ");
    const size_t start = out->size;
    health_write(out, &run->health);
    if (out->size == start)
        buffer_clear(out);
}

static void write_step_time(struct buffer *out, const struct run *run) {
    const double seconds = run_step_time(run).usual;
    if (isnan(seconds))
        return;
    buffer_printf(out, "a usual step: %s", label_duration(seconds * 1e9).text);
    if (run->facts.hardware)
        buffer_printf(out, " on %s", run->facts.hardware);
}

static void write_memory(struct buffer *out, const struct run *run) {
    buffer_append_text(out, !run->memory.count     ? ""
                            : run->facts.ranks > 1 ? "memory of the largest rank: "
                                                   : "memory: ");
    cost_write_memory(out, run);
}

static void write_cost(struct buffer *out, const struct run *run) {
    if (run->facts.is_sampled)
        buffer_append_text(out, SAMPLED_NOTE);
    if (!isnan(run->facts.overhead))
        buffer_printf(out, "%soverhead of ampprof: an estimated %s of the job's time",
                      out->size ? "; " : "", label_percent(run->facts.overhead).text);
}

static void add_line(struct summary_output *output, const struct run *run,
                     void (*write)(struct buffer *, const struct run *)) {
    write(&output->line, run);
    summary_end_line(output);
}

static void list_blind_spots(struct summary_output *output, const struct run *run, size_t most) {
    for (size_t i = 0; i < run->blind_spots.count && i < most; i++) {
        buffer_printf(&output->line, "not seen: %s", run->blind_spots.items[i].detail);
        summary_end_line(output);
    }
    summary_write_rest(output, run, run->blind_spots.count, most, "blind spot");
    summary_end_line(output);
}

static void list_changes(struct summary_output *output, const struct run *run, size_t most) {
    for (size_t i = 0; i < run->changes.count && i < most; i++) {
        change_write(&output->line, &run->changes.items[i]);
        summary_end_line(output);
    }
    summary_write_rest(output, run, run->changes.count, most, "change");
    summary_end_line(output);
}

static void summarize(const struct run *run, struct summary_output output, bool is_short) {
    bool is_plain = is_job_without_mixed_precision(run);
    size_t most_findings = !is_short ? SIZE_MAX : is_plain ? 1 : FINDINGS_SHOWN;
    add_line(&output, run, write_verdict);
    list_changes(&output, run, is_short ? CHANGES_SHOWN : SIZE_MAX);
    /* Its kernels may still be in TF32. */
    if (!is_plain || run->gpu.is_known)
        add_line(&output, run, write_shares);
    add_line(&output, run, write_unweighed);
    add_line(&output, run, write_health);
    add_line(&output, run, write_previous);
    SCOPED(buffer) remarks = {0};
    rank_write_remarks(&remarks, run);
    BUFFER_EACH_TEXT(remark, remarks) {
        buffer_append_text(&output.line, remark);
        summary_end_line(&output);
    }
    summary_list_findings(&output, run, most_findings);
    add_line(&output, run, cost_write_doubt);
    if (!is_plain)
        add_line(&output, run,
                 run_is_located(run) ? verdict_write_assurance : write_largest_wide_work);
    if (!output.is_said) {
        add_line(&output, run, write_step_time);
        add_line(&output, run, write_memory);
    }
    add_line(&output, run, gpu_report_write_totals);
    add_line(&output, run, gpu_report_write_misses);
    add_line(&output, run, gpu_report_write_note);
    add_line(&output, run, write_cost);
    list_blind_spots(&output, run, is_short ? BLIND_SPOTS_SHOWN : SIZE_MAX);
    buffer_free(&output.line);
}

void summary_say(const struct run *run) {
    summarize(run, (struct summary_output){.is_said = true}, true);
}

void summary_print(const struct run *run, enum format format, bool is_short) {
    summarize(run, (struct summary_output){.format = format}, is_short);
}
