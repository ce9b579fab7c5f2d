#include "client/summary.h"

#include <string.h>

#include "client/display.h"
#include "client/gpu_report.h"
#include "client/shares.h"
#include "client/summary_findings.h"
#include "client/summary_ranks.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"
#include "common/measure_by.h"

enum { LARGEST_SHOWN = 3, FINDINGS_SHOWN = 3 };

/* Below this share the verdict is that mixed precision is partial. */
static const double WORKING_SHARE = 0.9;

static bool is_of_kind(const cJSON *document, const char *kind) {
    return text_is(member(document, "run"), "kind", kind);
}

static bool is_job_without_mixed_precision(const cJSON *document) {
    return is_of_kind(document, "live") && !run_has_low_precision(document) &&
           cJSON_IsObject(member(member(document, "coverage"), "calls"));
}

/* A trace that was recorded without shapes has ops, but none with a dtype. */
static bool lacks_dtypes(const cJSON *document) {
    return is_of_kind(document, "trace") &&
           !cJSON_IsObject(member(member(document, "coverage"), "calls"));
}

static void write_autocast(struct buffer *out, const cJSON *document) {
    const cJSON *amp = member(member(document, "run"), "amp");
    const char *dtype = text_of(amp, "dtype"), *level = text_of(amp, "level");
    if (is_of_kind(document, "static"))
        buffer_append_text(out, ", saved program");
    else if (dtype || (level && strcmp(level, "O0") != 0))
        buffer_printf(out, ", %s%sautocast%s%s", dtype ? dtype : "", dtype ? " " : "",
                      level ? " at " : "", level ? level : "");
    else if (run_has_low_precision(document))
        buffer_append_text(out, ", low-precision tensors and no autocast");
    else if (!lacks_dtypes(document))
        buffer_append_text(out, ", no autocast");
}

static void write_setting(struct buffer *out, const cJSON *document) {
    const cJSON *run = member(document, "run");
    const char *version = text_of(run, "framework_version");
    double steps = number_of(run, "steps"), ranks = number_of(run, "ranks");
    buffer_printf(out, " (%s%s%s%s", text_or(run, "framework", "unknown framework"),
                  version ? " " : "", version ? version : "",
                  is_of_kind(document, "trace") ? " trace" : "");
    write_autocast(out, document);
    if (steps > 0)
        buffer_printf(out, ", %.0f step%s", steps, steps == 1 ? "" : "s");
    if (ranks > 1)
        buffer_printf(out, ", %.0f ranks", ranks);
    if (run_is_sampled(document))
        buffer_append_text(out, ", sampled");
    buffer_append_text(out, ")");
}

static void write_judgement(struct buffer *out, const cJSON *document, double share) {
    size_t large = share >= WORKING_SHARE ? summary_count_large_findings(document) : 0;
    buffer_append_text(out, share >= WORKING_SHARE ? "mixed precision is working"
                            : share > 0            ? "mixed precision is partial"
                                                   : "no mixed precision");
    if (!cJSON_IsTrue(member(member(document, "run"), "complete")))
        buffer_append_text(out, " in what was seen");
    if (large)
        buffer_printf(out, ", but with %zu large finding%s", large, large == 1 ? "" : "s");
    buffer_append_text(out, ": ");
}

static void write_verdict(struct buffer *out, const cJSON *document) {
    const cJSON *coverage = member(document, "coverage");
    const char *basis = text_of(coverage, "basis"), *dtype = text_of(coverage, "dtype");
    double share = number_of(coverage, "low_precision");
    if (!basis || isnan(share)) {
        buffer_printf(out, "coverage is not known: %s",
                      basis                    ? "no work on this basis was counted"
                      : lacks_dtypes(document) ? "the trace gives no op a floating dtype"
                                               : "no floating-point work was counted");
        return;
    }
    if (!dtype)
        write_judgement(out, document, share);
    buffer_printf(
        out, "%s%s of %s %s in %s", run_coverage_is_estimate(document) ? "an estimated " : "",
        label_percent(share).text, label_basis(basis).text,
        is_of_kind(document, "static") ? "would run" : "ran", dtype ? dtype : "low precision");
    write_setting(out, document);
}

static void write_previous(struct buffer *out, const cJSON *document) {
    const cJSON *previous = member(document, "previous");
    double delta = number_of(previous, "delta");
    if (isnan(delta))
        return;
    buffer_printf(out, "since version %s: coverage by %s ", text_or(previous, "version", "?"),
                  label_basis(text_or(previous, "basis", "?")).text);
    if (delta == 0)
        buffer_append_text(out, "is unchanged");
    else
        buffer_printf(out, "%s by %s points; see 'ampprof diff %.8s %.8s'",
                      delta < 0 ? "fell" : "rose", label_points(delta).text + 1,
                      text_or(previous, "id", "?"), text_or(member(document, "run"), "id", "?"));
}

static void write_shares(struct buffer *out, const cJSON *document) {
    const cJSON *coverage = member(document, "coverage");
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        const char *name = basis_names[basis];
        /* Calls mislead, so they appear only when they are the headline. */
        bool wanted = basis != BASIS_CALLS || strcmp(text_or(coverage, "basis", ""), name) == 0;
        if (!wanted || !cJSON_IsObject(member(coverage, name)))
            continue;
        buffer_printf(out, "%sby %s: ", out->size ? "; " : "", label_basis(name).text);
        shares_write(out, coverage, name);
    }
}

static bool is_wide(const cJSON *op) {
    const char *dtype = text_or(op, "dtype", "");
    return strcmp(dtype, "fp32") == 0 || strcmp(dtype, "fp64") == 0;
}

/* Fills `largest`, largest first, and leaves NULL where there are too few. */
static void find_largest(const cJSON *document, const char *basis,
                         const cJSON *largest[LARGEST_SHOWN]) {
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops")) {
        const cJSON *candidate = is_wide(op) && shares_work_of(document, op, basis) > 0 ? op : NULL;
        for (size_t i = 0; candidate && i < LARGEST_SHOWN; i++) {
            const cJSON *held = largest[i];
            if (!held || shares_work_of(document, candidate, basis) >
                             shares_work_of(document, held, basis)) {
                largest[i] = candidate;
                candidate = held;
            }
        }
    }
}

static void write_largest_wide_work(struct buffer *out, const cJSON *document) {
    /* When no matmul is in fp32, bytes still show what is. */
    const char *const bases[] = {text_of(member(document, "coverage"), "basis"), "bytes"};
    for (size_t b = 0; b < COUNT_OF(bases) && !out->size; b++) {
        const cJSON *largest[LARGEST_SHOWN] = {NULL};
        double total = shares_total_work(document, bases[b]);
        if (!bases[b] || isnan(total))
            continue;
        find_largest(document, bases[b], largest);
        for (size_t i = 0; i < LARGEST_SHOWN && largest[i]; i++) {
            if (i == 0)
                buffer_printf(out, "largest fp32 work, by %s: ", label_basis(bases[b]).text);
            bool fp64 = strcmp(text_or(largest[i], "dtype", ""), "fp64") == 0;
            buffer_printf(
                out, "%s%s (%s%s) %s", i ? ", " : "", text_or(largest[i], "op", "?"),
                text_or(largest[i], "phase", "?"), fp64 ? ", fp64" : "",
                label_percent(shares_work_of(document, largest[i], bases[b]) / total).text);
        }
    }
}

static void write_cost(struct buffer *out, const cJSON *document) {
    double overhead = number_of(member(document, "run"), "overhead");
    if (run_is_sampled(document))
        buffer_append_text(out, SAMPLED_NOTE);
    if (!isnan(overhead))
        buffer_printf(out, "%soverhead of ampprof: an estimated %s of the job's time",
                      out->size ? "; " : "", label_percent(overhead).text);
}

static void add_line(struct summary_output *output, const cJSON *document,
                     void (*write)(struct buffer *, const cJSON *)) {
    write(&output->line, document);
    summary_end_line(output);
}

static void summarize(const cJSON *document, struct summary_output output, size_t most_findings) {
    bool is_plain = is_job_without_mixed_precision(document);
    add_line(&output, document, write_verdict);
    /* Its kernels may still be in TF32. */
    if (!is_plain || cJSON_IsObject(member(document, "gpu")))
        add_line(&output, document, write_shares);
    add_line(&output, document, write_previous);
    summary_list_ranks(&output, document);
    summary_list_findings(&output, document, most_findings);
    if (!is_plain)
        add_line(&output, document,
                 run_is_located(document) ? summary_write_assurance : write_largest_wide_work);
    add_line(&output, document, gpu_report_write_totals);
    add_line(&output, document, gpu_report_write_misses);
    add_line(&output, document, gpu_report_write_note);
    add_line(&output, document, write_cost);
    const cJSON *spot;
    cJSON_ArrayForEach(spot, member(document, "blind_spots")) {
        buffer_printf(&output.line, "not seen: %s", text_or(spot, "detail", "?"));
        summary_end_line(&output);
    }
    buffer_free(&output.line);
}

void summary_lines(const cJSON *document, void (*print)(void *context, const char *line),
                   void *context) {
    summarize(document, (struct summary_output){print, .context = context},
              is_job_without_mixed_precision(document) ? 1 : FINDINGS_SHOWN);
}

static void print_line(void *format, const char *line) {
    print_paragraph(*(const enum format *)format, line);
}

void summary_print(const cJSON *document, enum format format) {
    summarize(document, (struct summary_output){print_line, .context = &format}, SIZE_MAX);
}
