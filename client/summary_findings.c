#include "client/summary_findings.h"

#include <string.h>

#include "client/finding_report.h"
#include "common/document/coverage.h"
#include "common/document/label.h"
#include "common/document/read.h"

static const double LARGE_FINDING_SHARE = 0.05, NOTABLE_UNKNOWN_SHARE = 0.01;

void summary_end_line(struct summary_output *output) {
    if (output->line.size)
        output->print(output->context, buffer_text(&output->line));
    buffer_clear(&output->line);
}

size_t summary_count_large_findings(const cJSON *document) {
    size_t count = 0;
    const cJSON *finding;
    cJSON_ArrayForEach(finding, member(document, "findings"))
        count += number_of(finding, "share") >= LARGE_FINDING_SHARE;
    return count;
}

static void list_finding(struct summary_output *output, const cJSON *finding, size_t number) {
    static const struct {
        const char *title, *key;
    } sentences[] = {{"cause", "cause"}, {"remedy", "advice"}};
    struct buffer *line = &output->line;
    buffer_printf(line, "finding %zu, ", number);
    finding_write_share(line, finding);
    double bytes = number_of(finding, "bytes_per_step");
    if (bytes > 0 && strcmp(text_or(finding, "basis", ""), basis_names[BASIS_BYTES]) == 0)
        buffer_printf(line, " (%s a step)", label_bytes(bytes).text);
    buffer_append_text(line, ": ");
    finding_write_name(line, finding);
    summary_end_line(output);
    for (size_t i = 0; i < COUNT_OF(sentences); i++) {
        if (text_of(finding, sentences[i].key))
            buffer_printf(line, "  %s: %s", sentences[i].title, text_of(finding, sentences[i].key));
        summary_end_line(output);
    }
}

void summary_list_findings(struct summary_output *output, const cJSON *document, size_t most) {
    size_t count = 0;
    const cJSON *finding;
    cJSON_ArrayForEach(finding, member(document, "findings"))
        if (++count <= most)
            list_finding(output, finding, count);
    if (count > most)
        buffer_printf(&output->line, "'ampprof show %.8s' lists %zu more finding%s",
                      text_or(member(document, "run"), "id", ""), count - most,
                      count - most == 1 ? "" : "s");
    double omitted = number_of(document, "findings_omitted");
    if (omitted > 0)
        buffer_printf(&output->line, "%ssmaller findings left out: %s", count > most ? "; " : "",
                      label_count(omitted).text);
    summary_end_line(output);
}

static struct coverage work_of_unknown_reason(const cJSON *document) {
    struct coverage unknown = {0};
    const cJSON *row;
    cJSON_ArrayForEach(row, member(document, "reasons"))
        if (strcmp(text_or(row, "reason", ""), reason_names[REASON_UNKNOWN]) == 0)
            coverage_add(&unknown, text_of(row, "class"), text_of(row, "dtype"),
                         number_of(row, "calls"), number_of(row, "flops"), number_of(row, "bytes"));
    return unknown;
}

void summary_write_assurance(struct buffer *out, const cJSON *document) {
    struct coverage whole = {0}, unknown = work_of_unknown_reason(document);
    coverage_add_rows(&whole, document);
    int basis = coverage_default_basis(&whole);
    if (basis < 0)
        return;
    bool has_findings = cJSON_GetArrayItem(member(document, "findings"), 0);
    double share = coverage_total(&unknown, basis) / coverage_total(&whole, basis);
    if (share >= NOTABLE_UNKNOWN_SHARE)
        buffer_printf(out, "%s%s of %s ran in fp32 or wider for a reason that is not known",
                      has_findings ? "" : "no findings, but ", label_percent(share).text,
                      label_basis(basis_names[basis]).text);
    else if (!has_findings)
        buffer_append_text(out, "no findings: what stays in fp32 is expected there, or is small");
}
