#include "client/diff_report.h"

#include <string.h>

#include "client/display.h"
#include "client/summary.h"
#include "common/document/read.h"
#include "common/measure_by.h"

/* Enough for a review, and far below the size that a pull request's comment may have. */
enum { MARKDOWN_OPS_MAX = 40 };

enum { COMMIT_DIGITS = 12 };

static const char *const sides[] = {"a", "b"};

static bool is_per_step(const cJSON *comparison) {
    return strcmp(text_or(comparison, "unit", ""), "per_step") == 0;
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
    summary_shares(&shares, coverage, text_or(coverage, "basis", ""));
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

/* Adds the text as a cell, or NULL if it is empty, and frees it. */
static void add_text(struct table *table, struct buffer *text) {
    table_add(table, text->size ? buffer_text(text) : NULL);
    table->cells.failed |= text->failed;
    buffer_free(text);
}

static void add_dtypes(struct table *table, const cJSON *use) {
    const cJSON *dtypes = member(use, "dtypes");
    struct buffer text = {0};
    if (cJSON_GetArraySize(dtypes) == 1)
        buffer_append_text(&text, dtypes->child->string);
    else
        summary_shares(&text, use, "dtypes");
    add_text(table, &text);
}

static void add_phases(struct table *table, const cJSON *op) {
    struct buffer text = {0};
    const cJSON *phase;
    cJSON_ArrayForEach(phase, member(op, "phases"))
        buffer_printf(&text, "%s%s", text.size ? ", " : "", phase->valuestring);
    add_text(table, &text);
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
    add_text(table, &text);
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

static void print_ops(const cJSON *comparison, enum format format, bool all_ops) {
    bool per_step = is_per_step(comparison);
    const struct work_column work = work_column_of(comparison);
    const struct column columns[] = {{"op", false},
                                     {"change", false},
                                     {"points", true},
                                     {"in a", false},
                                     {"in b", false},
                                     {"changed in", false},
                                     {per_step ? "calls/step" : "of calls", true},
                                     {work.title, true},
                                     {0}};
    struct table table = {.columns = columns, .format = format};
    size_t most = format == FORMAT_MARKDOWN ? MARKDOWN_OPS_MAX : SIZE_MAX, shown = 0, hidden = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(comparison, "ops")) {
        if (!all_ops && (shown == most || !cJSON_IsTrue(member(op, "notable")))) {
            hidden++;
            continue;
        }
        shown++;
        table_add(&table, text_of(op, "op"));
        table_add(&table, text_of(op, "change"));
        table_add(&table, label_points(number_of(op, "contribution")).text);
        add_dtypes(&table, member(op, "a"));
        add_dtypes(&table, member(op, "b"));
        add_phases(&table, op);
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
                     shown == most ? "contributed less" : "stayed the same or only moved data");
    }
}

static void print_csv(const cJSON *comparison) {
    static const struct column columns[] = {
        {"op", false},        {"class", false},  {"change", false}, {"contribution", true},
        {"phases", false},    {"basis", false},  {"unit", false},   {"a_dtypes", false},
        {"a_coverage", true}, {"a_calls", true}, {"a_work", true},  {"b_dtypes", false},
        {"b_coverage", true}, {"b_calls", true}, {"b_work", true},  {0}};
    struct table table = {.columns = columns, .format = FORMAT_CSV};
    const cJSON *op;
    cJSON_ArrayForEach(op, member(comparison, "ops")) {
        table_add(&table, text_of(op, "op"));
        table_add(&table, text_of(op, "class"));
        table_add(&table, text_of(op, "change"));
        table_add_number(&table, number_of(op, "contribution"), NULL);
        add_phases(&table, op);
        table_add(&table, text_of(comparison, "basis"));
        table_add(&table, text_of(comparison, "unit"));
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            const cJSON *use = member(op, sides[i]);
            add_dtypes(&table, use);
            table_add_number(&table, number_of(use, "coverage"), NULL);
            table_add_number(&table, number_of(use, "calls"), NULL);
            table_add_number(&table, number_of(use, "work"), NULL);
        }
    }
    table_print(&table);
}

void diff_report_print_changes(const cJSON *comparison, enum format format, bool all_ops) {
    print_environment(member(comparison, "environment"), format);
    print_ops(comparison, format, all_ops);
}

void diff_report_print(const cJSON *comparison, enum format format, bool all_ops) {
    print_styled(format, LINE_HEADLINE, "%s", text_or(comparison, "verdict", "?"));
    print_paragraph(format, "");
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        print_side(comparison, sides[i], format);
    print_gpu(member(comparison, "gpu"), format);
    diff_report_print_warnings(member(comparison, "warnings"), format);
    if (format == FORMAT_CSV)
        print_csv(comparison);
    else
        diff_report_print_changes(comparison, format, all_ops);
}
