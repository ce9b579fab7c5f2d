#include "client/summary.h"

#include <string.h>

#include "client/display.h"
#include "client/gpu_report.h"
#include "common/document/read.h"
#include "common/measure_by.h"

enum { LARGEST_SHOWN = 3 };

/* Below this share the verdict is that mixed precision is partial. */
static const double WORKING_SHARE = 0.9;

static bool is_gpu_time(const char *basis) {
    return vocabulary_find(basis_names, BASIS_COUNT, basis) == BASIS_GPU_TIME;
}

static bool is_of_kind(const cJSON *document, const char *kind) {
    return strcmp(text_or(member(document, "run"), "kind", ""), kind) == 0;
}

static double counted_work(const cJSON *op, const char *basis_name) {
    int basis = vocabulary_find(basis_names, BASIS_COUNT, basis_name);
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(op, "class"));
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, text_of(op, "dtype"));
    if (basis < 0 || op_class < 0 || dtype < 0 || !basis_includes(basis, op_class, dtype))
        return NAN;
    return number_of(op, basis_name);
}

double summary_work_of(const cJSON *document, const cJSON *op, const char *basis) {
    return is_gpu_time(basis) ? gpu_report_op_time(document, op) : counted_work(op, basis);
}

double summary_total_work(const cJSON *document, const char *basis) {
    if (!basis || !cJSON_IsObject(member(member(document, "coverage"), basis)))
        return NAN;
    if (is_gpu_time(basis))
        return gpu_report_op_time(document, NULL);
    double total = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops")) {
        double work = counted_work(op, basis);
        total += isnan(work) ? 0 : work;
    }
    return total;
}

void summary_shares(struct buffer *out, const cJSON *coverage, const char *basis) {
    const cJSON *shares = member(coverage, basis);
    bool shown[DTYPE_COUNT] = {false};
    for (const char *separator = "";; separator = ", ") {
        int largest = -1;
        double share = 0;
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            if (!shown[dtype] && number_of(shares, dtype_names[dtype]) > share) {
                largest = dtype;
                share = number_of(shares, dtype_names[dtype]);
            }
        }
        if (largest < 0)
            return;
        shown[largest] = true;
        buffer_printf(out, "%s%s %s", separator, dtype_names[largest], label_percent(share).text);
    }
}

static bool has_low_precision_ops(const cJSON *document) {
    const cJSON *calls = member(member(document, "coverage"), "calls");
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (dtype_is_low_precision(dtype) && number_of(calls, dtype_names[dtype]) > 0)
            return true;
    return false;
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
    else if (has_low_precision_ops(document))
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
    buffer_append_text(out, ")");
}

static void write_verdict(struct buffer *out, const cJSON *document) {
    const cJSON *coverage = member(document, "coverage"), *run = member(document, "run");
    const char *basis = text_of(coverage, "basis"), *dtype = text_of(coverage, "dtype");
    double share = number_of(coverage, "low_precision");
    if (!basis || isnan(share)) {
        buffer_printf(out, "coverage is not known: %s",
                      basis                    ? "no work on this basis was counted"
                      : lacks_dtypes(document) ? "the trace gives no op a floating dtype"
                                               : "no floating-point work was counted");
        return;
    }
    if (!dtype) {
        bool complete = cJSON_IsTrue(member(run, "complete"));
        buffer_printf(out, "%s%s: ",
                      share >= WORKING_SHARE ? "mixed precision is working"
                      : share > 0            ? "mixed precision is partial"
                                             : "no mixed precision",
                      complete ? "" : " in what was seen");
    }
    bool is_estimate =
        is_gpu_time(basis) && cJSON_IsTrue(member(member(document, "gpu"), "estimated"));
    buffer_printf(out, "%s%s of %s %s in %s", is_estimate ? "an estimated " : "",
                  label_percent(share).text, label_basis(basis).text,
                  is_of_kind(document, "static") ? "would run" : "ran",
                  dtype ? dtype : "low precision");
    write_setting(out, document);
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
        summary_shares(out, coverage, name);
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
        const cJSON *candidate =
            is_wide(op) && summary_work_of(document, op, basis) > 0 ? op : NULL;
        for (size_t i = 0; candidate && i < LARGEST_SHOWN; i++) {
            const cJSON *held = largest[i];
            if (!held || summary_work_of(document, candidate, basis) >
                             summary_work_of(document, held, basis)) {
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
        double total = summary_total_work(document, bases[b]);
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
                label_percent(summary_work_of(document, largest[i], bases[b]) / total).text);
        }
    }
}

void summary_lines(const cJSON *document, void (*print)(void *context, const char *line),
                   void *context) {
    void (*const writers[])(struct buffer *,
                            const cJSON *) = {write_verdict,           write_shares,
                                              write_largest_wide_work, gpu_report_write_totals,
                                              gpu_report_write_misses, gpu_report_write_note};
    struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        buffer_clear(&line);
        writers[i](&line, document);
        if (line.size)
            print(context, buffer_text(&line));
    }
    const cJSON *spot;
    cJSON_ArrayForEach(spot, member(document, "blind_spots")) {
        buffer_clear(&line);
        buffer_printf(&line, "not seen: %s", text_or(spot, "detail", "?"));
        print(context, buffer_text(&line));
    }
    buffer_free(&line);
}
