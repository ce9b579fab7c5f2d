#include "client/diff_report.h"

#include <string.h>

#include "client/diff_csv.h"
#include "client/diff_findings.h"
#include "client/display.h"
#include "client/finding_report.h"
#include "client/shares.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"
#include "common/measure_by.h"

/* Enough for a review, and far below the size that a pull request's comment may have. */
enum { MARKDOWN_OPS_MAX = 40 };

/* One cause changes many ops in many modules, and the largest tell the story. */
enum { MODULE_OPS_MAX = 15 };

enum { COMMIT_DIGITS = 12 };

static const char *const sides[] = {"a", "b"};

static bool is_per_step(const cJSON *comparison) {
    return text_is(comparison, "unit", "per_step");
}

static void print_side(const cJSON *comparison, const char *side, enum format format) {
    const cJSON *run = member(member(comparison, side), "run");
    const cJSON *coverage = member(member(comparison, side), "coverage");
    double steps = number_of(run, "steps");
    struct buffer line = {0}, shares = {0};
    buffer_printf(&line, "%s: %s", side, label_run(run).text);
    if (text_of(run, "name"))
        buffer_printf(&line, ", %s", text_of(run, "name"));
    if (steps > 0)
        buffer_printf(&line, ", %.0f step%s", steps, steps == 1 ? "" : "s");
    if (run_is_sampled(member(comparison, side)))
        buffer_append_text(&line, ", sampled");
    shares_write(&shares, coverage, text_or(coverage, "basis", ""));
    print_styled(format, LINE_ITEM, "%s%s%s", buffer_text(&line), shares.size ? ": " : "",
                 buffer_text(&shares));
    buffer_free(&line);
    buffer_free(&shares);
}

static void print_gpu(const cJSON *gpu, enum format format) {
    const cJSON *a = member(gpu, "a"), *b = member(gpu, "b");
    if (!a || !b)
        return;
    double delta = number_of(gpu, "tensor_core_delta");
    if (!isnan(delta))
        print_styled(format, LINE_ITEM, "Tensor Cores: from %s to %s of GPU time (%s points)",
                     label_percent(number_of(a, "tensor_core")).text,
                     label_percent(number_of(b, "tensor_core")).text, label_points(delta).text);
    print_styled(format, LINE_ITEM, "traced on the GPU: %s of a and %s of b",
                 label_percent(number_of(a, "traced_share")).text,
                 label_percent(number_of(b, "traced_share")).text);
}

void diff_report_print_warnings(const cJSON *warnings, enum format format) {
    if (cJSON_GetArraySize(warnings))
        print_paragraph(format, "");
    const cJSON *warning;
    cJSON_ArrayForEach(warning, warnings) {
        if (format == FORMAT_CSV)
            say("warning: %s", text_or(warning, "detail", "?"));
        print_styled(format, LINE_PLAIN, "warning: %s", text_or(warning, "detail", "?"));
    }
}

/* The length of the whole words with which both texts begin. */
static size_t shared_words(const char *a, const char *b) {
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        length = a[i] == ' ' ? i : length;
    return length;
}

static void print_setting(const cJSON *change, enum format format) {
    const char *name = text_or(change, "name", "?");
    const char *a = text_or(change, "a", "(none)"), *b = text_or(change, "b", "(none)");
    int shown = strcmp(name, "commit") == 0 ? COMMIT_DIGITS : -1;
    size_t skipped = strcmp(name, "command") == 0 ? shared_words(a, b) : 0;
    const char *dots = skipped ? "..." : "";
    print_styled(format, LINE_ITEM, "%s: %s%.*s \u2192 %s%.*s", name, dots, shown, a + skipped,
                 dots, shown, b + skipped);
}

static void print_environment(const cJSON *changes, enum format format) {
    if (!cJSON_GetArraySize(changes))
        return;
    print_paragraph(format, "");
    print_paragraph(format, "changed around the model:");
    const cJSON *change;
    cJSON_ArrayForEach(change, changes)
        print_setting(change, format);
}

/* One value if the runs agree on it. */
static void add_amounts(struct table *table, const cJSON *op, const char *key,
                        struct label (*label)(double)) {
    struct label a = label(number_of(member(op, "a"), key)),
                 b = label(number_of(member(op, "b"), key));
    struct buffer text = {0};
    buffer_append_text(&text, a.text);
    if (strcmp(a.text, b.text) != 0)
        buffer_printf(&text, " \u2192 %s", b.text);
    table_add_buffer(table, &text);
}

/* The last column. It has no title, and is left out, where it would only repeat the calls. */
struct work_column {
    const char *title;
    struct label (*label)(double);
};

static struct work_column work_column_of(const cJSON *comparison) {
    static const struct work_column per_step[BASIS_COUNT] = {
        [BASIS_FLOPS] = {"FLOPs/step", label_flops},
        [BASIS_BYTES] = {"bytes/step", label_bytes},
        [BASIS_GPU_TIME] = {"time/step", label_duration}};
    static const char *const share_titles[BASIS_COUNT] = {
        [BASIS_FLOPS] = "of FLOPs", [BASIS_BYTES] = "of bytes", [BASIS_GPU_TIME] = "of GPU time"};
    int basis = vocabulary_find(basis_names, BASIS_COUNT, text_of(comparison, "basis"));
    if (basis < 0)
        return (struct work_column){0};
    return is_per_step(comparison) ? per_step[basis]
                                   : (struct work_column){share_titles[basis], label_percent};
}

static void add_module(struct table *table, const cJSON *op) {
    struct buffer text = {0};
    finding_write_module(&text, op);
    buffer_append_text(&text, text_of(op, "module") ? "" : NO_MODULE);
    table_add_buffer(table, &text);
}

/* One of the comparison's two lists of ops. */
struct op_list {
    const char *key;
    bool by_module;
    size_t most[FORMAT_COUNT]; /* rows, without --all */
    const char *unlisted;      /* what the ops that are not notable did */
};

static const struct op_list whole_ops = {
    "ops",
    false,
    {[FORMAT_TABLE] = SIZE_MAX, [FORMAT_MARKDOWN] = MARKDOWN_OPS_MAX},
    "stayed the same or only moved data"};
static const struct op_list module_ops = {
    "modules",
    true,
    {[FORMAT_TABLE] = MODULE_OPS_MAX, [FORMAT_MARKDOWN] = MODULE_OPS_MAX},
    "only moved data"};

static void print_ops(const cJSON *comparison, const struct op_list *list, enum format format,
                      bool all_ops) {
    bool per_step = is_per_step(comparison);
    const struct work_column work = work_column_of(comparison);
    const struct column columns[] = {
        {"module", false},     {"op", false},
        {"change", false},     {"points", true},
        {"in a", false},       {"in b", false},
        {"changed in", false}, {per_step ? "calls/step" : "of calls", true},
        {work.title, true},    {0}};
    struct table table = {.columns = list->by_module ? columns : columns + 1, .format = format};
    size_t most = list->most[format], shown = 0, hidden = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(comparison, list->key)) {
        if (!all_ops && (shown == most || !cJSON_IsTrue(member(op, "notable")))) {
            hidden++;
            continue;
        }
        shown++;
        if (list->by_module)
            add_module(&table, op);
        table_add(&table, text_of(op, "op"));
        table_add(&table, text_of(op, "change"));
        table_add(&table, label_points(number_of(op, "contribution")).text);
        diff_add_dtypes(&table, member(op, "a"));
        diff_add_dtypes(&table, member(op, "b"));
        diff_add_phases(&table, op);
        add_amounts(&table, op, "calls", per_step ? label_rate : label_percent);
        if (work.title)
            add_amounts(&table, op, "work", work.label);
    }
    if (!shown)
        return;
    print_paragraph(format, "");
    table_print(&table);
    if (hidden) {
        print_paragraph(format, "");
        print_styled(format, LINE_PLAIN, "%zu more op%s %s; 'ampprof diff --all' lists every op",
                     hidden, hidden == 1 ? "" : "s",
                     shown == most ? "contributed less" : list->unlisted);
    }
}

void diff_report_print_changes(const cJSON *comparison, enum format format, bool all_ops) {
    print_environment(member(comparison, "environment"), format);
    diff_findings_print(comparison, format, all_ops);
    print_ops(comparison, &whole_ops, format, all_ops);
    print_ops(comparison, &module_ops, format, all_ops);
}

void diff_report_print(const cJSON *comparison, enum format format, bool all_ops) {
    print_styled(format, LINE_HEADLINE, "%s", text_or(comparison, "verdict", "?"));
    print_paragraph(format, "");
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        print_side(comparison, sides[i], format);
    print_gpu(member(comparison, "gpu"), format);
    diff_report_print_warnings(member(comparison, "warnings"), format);
    if (format == FORMAT_CSV)
        diff_csv_print(comparison);
    else
        diff_report_print_changes(comparison, format, all_ops);
}
