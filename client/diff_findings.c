#include "client/diff_findings.h"

#include <string.h>

#include "client/finding_report.h"
#include "common/document/compare_findings.h"
#include "common/document/label.h"
#include "common/document/read.h"
#include "common/vocabulary.h"

enum { MARKDOWN_FINDINGS_MAX = 20, REMEDIES_MAX = 3 };

static void add_written(struct table *table, const cJSON *finding,
                        void (*write)(struct buffer *, const cJSON *)) {
    struct buffer text = {0};
    write(&text, finding);
    table_add_buffer(table, &text);
}

static void write_shares(struct buffer *out, const cJSON *finding) {
    double before = number_of(finding, "share_a"), after = number_of(finding, "share_b");
    if (!isnan(before - after) &&
        strcmp(label_percent(before).text, label_percent(after).text) != 0)
        buffer_printf(out, "%s \u2192 ", label_percent(before).text);
    finding_write_share(out, finding);
}

static void write_change(struct buffer *out, const cJSON *finding) {
    if (text_of(finding, "change"))
        buffer_append_text(out, text_of(finding, "change"));
    else
        buffer_printf(out, "in %s", text_or(finding, "found_in", "?"));
}

/* One fault often makes several findings, with one remedy. */
static void print_remedies(const cJSON *findings, enum format format) {
    const char *printed[REMEDIES_MAX];
    size_t count = 0;
    const cJSON *finding;
    cJSON_ArrayForEach(finding, findings) {
        const char *advice = text_of(finding, "advice");
        if (!finding_has_change(finding, FINDING_NEW) || !advice || count == REMEDIES_MAX ||
            vocabulary_find(printed, count, advice) >= 0)
            continue;
        if (!count)
            print_paragraph(format, "");
        printed[count++] = advice;
        print_styled(format, LINE_ITEM, "%s%s%s: %s %s", text_or(finding, "reason", "unknown"),
                     text_of(finding, "module") ? " in " : "", text_or(finding, "module", ""),
                     text_or(finding, "cause", ""), advice);
    }
}

static void print_caveat(const cJSON *comparison, const char *side, enum format format) {
    if (cJSON_IsTrue(member(member(comparison, side), "located")))
        return;
    print_paragraph(format, "");
    print_styled(format, LINE_PLAIN,
                 "%s has no reasons or locations, so findings are not called new or fixed", side);
}

void diff_findings_print(const cJSON *comparison, enum format format, bool all) {
    static const struct column columns[] = {{"finding", false},
                                            {"change", false},
                                            {"share", true},
                                            {"op", false},
                                            {"module", false},
                                            {"source", false},
                                            {0}};
    const cJSON *findings = member(comparison, "findings"), *finding;
    size_t most = format == FORMAT_MARKDOWN && !all ? MARKDOWN_FINDINGS_MAX : SIZE_MAX, count = 0;
    struct table table = {.columns = columns, .format = format};
    cJSON_ArrayForEach(finding, findings) {
        if (++count > most)
            continue;
        table_add(&table, text_of(finding, "reason"));
        add_written(&table, finding, write_change);
        add_written(&table, finding, write_shares);
        table_add(&table, text_of(finding, "op"));
        add_written(&table, finding, finding_write_module);
        add_written(&table, finding, finding_write_source);
    }
    if (!count)
        return;
    print_paragraph(format, "");
    table_print(&table);
    if (count > most) {
        print_paragraph(format, "");
        print_styled(format, LINE_PLAIN, "'ampprof diff --all' lists %zu more", count - most);
    }
    print_remedies(findings, format);
    print_caveat(comparison, "a", format);
    print_caveat(comparison, "b", format);
}
