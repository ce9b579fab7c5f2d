#include "client/report/diff_report.h"

#include <string.h>

#include "client/base/display.h"
#include "client/report/diff_csv.h"
#include "client/report/finding_report.h"
#include "common/json/read.h"
#include "common/model/measure_by.h"
#include "common/run/health_text.h"
#include "common/run/module_path.h"
#include "common/run/number_text.h"
#include "common/run/run.h"

/* Enough for a review, and far below the size that a pull request's comment may have. */
enum { MARKDOWN_OPS_MAX = 40 };

/* One cause changes many ops in many modules, and the largest tell the story. */
enum { MODULE_OPS_MAX = 15 };

enum { COMMIT_DIGITS = 12 };

static const char *const sides[] = {"a", "b"};

enum { MARKDOWN_FINDINGS_MAX = 20, REMEDIES_MAX = 3 };

static void add_finding(struct table *table, const struct compared_finding *compared) {
    const struct finding *finding = compared->shown;
    struct buffer text = {0};
    table_add(table, finding->reason);
    table_add(table, or_else(word_name(finding_change_names, compared->change),
                             compared->in_b ? "in b" : "in a"));
    if (!isnan(compared->share_a - compared->share_b) &&
        strcmp(label_percent(compared->share_a).text, label_percent(compared->share_b).text) != 0)
        buffer_printf(&text, "%s \u2192 ", label_percent(compared->share_a).text);
    finding_write_share(&text, finding);
    table_add_buffer(table, &text);
    table_add(table, finding->op);
    finding_write_module(&text, finding->module, finding->modules.count);
    table_add_buffer(table, &text);
    finding_write_source(&text, finding);
    table_add_buffer(table, &text);
}

/* One fault often makes several findings, with one remedy. */
static void print_remedies(compared_findings findings, enum format format) {
    const char *printed[REMEDIES_MAX];
    size_t count = 0;
    FOR_EACH(compared, findings) {
        const struct finding *finding = compared->shown;
        if (compared->change != FINDING_NEW || count == REMEDIES_MAX ||
            vocabulary_find(printed, count, finding->advice) >= 0)
            continue;
        if (!count)
            print_paragraph(format, "");
        printed[count++] = finding->advice;
        print_styled(format, LINE_ITEM, "%s%s%s: %s %s", finding->reason,
                     finding->module ? " in " : "", or_else(finding->module, ""), finding->cause,
                     finding->advice);
    }
}

static void print_caveat(const struct run *run, const char *side, enum format format) {
    if (run_is_located(run))
        return;
    print_paragraph(format, "");
    print_styled(format, LINE_PLAIN,
                 "%s has no reasons or locations, so most findings are not called new or fixed",
                 side);
}

/* For people: a table after an empty line, and what to do about the new ones. Without `all`,
 * Markdown's is short enough for a pull request. */
static void print_findings(const struct comparison *comparison, enum format format, bool all) {
    static const struct column columns[] = {{"finding", false},
                                            {"change", false},
                                            {"share", true},
                                            {"op", false},
                                            {"module", false},
                                            {"source", false},
                                            {0}};
    const compared_findings findings = comparison->findings;
    size_t most = format == FORMAT_MARKDOWN && !all ? MARKDOWN_FINDINGS_MAX : SIZE_MAX,
           count = findings.count;
    struct table table = {.columns = columns, .format = format};
    for (size_t i = 0; i < count && i < most; i++)
        add_finding(&table, &findings.items[i]);
    if (!count)
        return;
    print_paragraph(format, "");
    table_print(&table);
    if (count > most) {
        print_paragraph(format, "");
        print_styled(format, LINE_PLAIN, "'ampprof diff --all' lists %zu more", count - most);
    }
    print_remedies(findings, format);
    print_caveat(comparison->runs[RUN_A], "a", format);
    print_caveat(comparison->runs[RUN_B], "b", format);
}

static bool is_per_step(const cJSON *comparison) {
    return text_is(comparison, "unit", "per_step");
}

static void print_side(const struct comparison *comparison, size_t side, enum format format) {
    const struct run *run = comparison->runs[side];
    SCOPED(buffer) line = {0}, shares = {0};
    buffer_printf(&line, "%s: %s", sides[side], label_run(run).text);
    if (run->facts.name)
        buffer_printf(&line, ", %s", run->facts.name);
    if (run->facts.steps > 0)
        buffer_printf(&line, ", %lld step%s", (long long)run->facts.steps,
                      run->facts.steps == 1 ? "" : "s");
    if (run->facts.is_sampled)
        buffer_append_text(&line, ", sampled");
    if (comparison->by.basis >= 0)
        label_write_shares(&shares, comparison->coverages[side].of[comparison->by.basis],
                           label_percent);
    print_styled(format, LINE_ITEM, "%s%s%s", buffer_text(&line), shares.size ? ": " : "",
                 buffer_text(&shares));
}

static void print_health(const struct comparison *comparison, size_t side, enum format format) {
    SCOPED(buffer) text = {0};
    health_write(&text, &comparison->runs[side]->health);
    if (text.size)
        print_styled(format, LINE_ITEM, "health of %s: %s", sides[side], buffer_text(&text));
}

static void print_first_change(const struct run *run, const char *side, enum format format) {
    SCOPED(buffer) text = {0};
    if (run->changes.count)
        change_write(&text, run->changes.items);
    if (text.size)
        print_styled(format, LINE_ITEM, "in %s, %s", side, buffer_text(&text));
}

static void print_gpu(const struct run_gpu *a, const struct run_gpu *b, enum format format) {
    if (!a->is_known || !b->is_known)
        return;
    double delta = without_rounding_error(b->tensor_core - a->tensor_core);
    if (!isnan(delta))
        print_styled(format, LINE_ITEM, "Tensor Cores: from %s to %s of GPU time (%s points)",
                     label_percent(a->tensor_core).text, label_percent(b->tensor_core).text,
                     label_points(delta).text);
    print_styled(format, LINE_ITEM, "traced on the GPU: %s of a and %s of b",
                 label_percent(a->traced_share).text, label_percent(b->traced_share).text);
}

void diff_report_print_warnings(const cJSON *warnings, enum format format) {
    if (cJSON_GetArraySize(warnings))
        print_paragraph(format, "");
    JSON_EACH(warning, warnings) {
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
    JSON_EACH(change, changes)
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
        [BASIS_GPU_TIME] = {"time/step", label_duration},
        [BASIS_TIME] = {"time/step", label_duration}};
    static const char *const share_titles[BASIS_COUNT] = {[BASIS_FLOPS] = "of FLOPs",
                                                          [BASIS_BYTES] = "of bytes",
                                                          [BASIS_GPU_TIME] = "of GPU time",
                                                          [BASIS_TIME] = "of op time"};
    int basis = vocabulary_find(basis_names, BASIS_COUNT, text_of(comparison, "basis"));
    if (basis < 0)
        return (struct work_column){0};
    return is_per_step(comparison) ? per_step[basis]
                                   : (struct work_column){share_titles[basis], label_percent};
}

static void add_module(struct table *table, const cJSON *op) {
    struct buffer text = {0};
    finding_write_module(&text, text_of(op, "module"),
                         (size_t)cJSON_GetArraySize(member(op, "modules")));
    buffer_append_text(&text, text_of(op, "module") ? "" : NO_MODULE);
    table_add_buffer(table, &text);
}

static void print_ops(const cJSON *comparison, bool by_module, enum format format, bool all_ops) {
    bool per_step = is_per_step(comparison);
    const struct work_column work = work_column_of(comparison);
    const struct column columns[] = {
        {"module", false},     {"op", false},
        {"change", false},     {"points", true},
        {"in a", false},       {"in b", false},
        {"changed in", false}, {per_step ? "calls/step" : "of calls", true},
        {work.title, true},    {0}};
    struct table table = {.columns = by_module ? columns : columns + 1, .format = format};
    size_t most = by_module                   ? MODULE_OPS_MAX
                  : format == FORMAT_MARKDOWN ? MARKDOWN_OPS_MAX
                                              : SIZE_MAX;
    size_t shown = 0, hidden = 0;
    JSON_EACH(op, member(comparison, by_module ? "modules" : "ops")) {
        if (!all_ops && (shown == most || !cJSON_IsTrue(member(op, "notable")))) {
            hidden++;
            continue;
        }
        shown++;
        if (by_module)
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
                     shown == most ? "contributed less"
                     : by_module   ? "only moved data"
                                   : "stayed the same or only moved data");
    }
}

void diff_report_print_changes(const struct comparison *comparison, enum format format,
                               bool all_ops) {
    print_environment(member(comparison->json, "environment"), format);
    print_findings(comparison, format, all_ops);
    print_ops(comparison->json, false, format, all_ops);
    print_ops(comparison->json, true, format, all_ops);
}

void diff_report_print(const struct comparison *comparison, enum format format, bool all_ops) {
    print_styled(format, LINE_HEADLINE, "%s", text_or(comparison->json, "verdict", "?"));
    print_paragraph(format, "");
    for (size_t side = 0; side < RUN_PAIR; side++)
        print_side(comparison, side, format);
    for (size_t side = 0; side < RUN_PAIR; side++)
        print_health(comparison, side, format);
    for (size_t side = 0; side < RUN_PAIR; side++)
        print_first_change(comparison->runs[side], sides[side], format);
    if (text_of(member(comparison->json, "speed"), "text"))
        print_styled(format, LINE_ITEM, "%s", text_of(member(comparison->json, "speed"), "text"));
    print_gpu(&comparison->runs[RUN_A]->gpu, &comparison->runs[RUN_B]->gpu, format);
    diff_report_print_warnings(member(comparison->json, "warnings"), format);
    if (format == FORMAT_CSV)
        diff_csv_print(comparison);
    else
        diff_report_print_changes(comparison, format, all_ops);
}
