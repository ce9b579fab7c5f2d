#include "client/report/summary_findings.h"

#include <string.h>

#include "client/base/display.h"
#include "client/report/finding_report.h"
#include "common/run/cost_text.h"

void summary_end_line(struct summary_output *output) {
    if (output->line.size && output->is_said)
        say("%s", buffer_text(&output->line));
    else if (output->line.size)
        print_paragraph(output->format, buffer_text(&output->line));
    buffer_clear(&output->line);
}

void summary_write_rest(struct summary_output *output, const struct run *run, size_t count,
                        size_t shown, const char *what) {
    if (count <= shown)
        return;
    if (output->is_said)
        buffer_printf(&output->line, "'ampprof show %s --all'", label_id(run->facts.id).text);
    else
        buffer_append_text(&output->line, "--all");
    buffer_printf(&output->line, " lists %zu more %s%s", count - shown, what,
                  count - shown == 1 ? "" : "s");
}

static void list_finding(struct summary_output *output, const struct finding *finding,
                         size_t number) {
    struct buffer *line = &output->line;
    buffer_printf(line, "finding %zu, ", number);
    finding_write_share(line, finding);
    if (finding->bytes_per_step > 0 && finding->basis == BASIS_BYTES)
        buffer_printf(line, " (%s a step)", label_bytes(finding->bytes_per_step).text);
    buffer_append_text(line, ": ");
    finding_write_name(line, finding);
    summary_end_line(output);
    SCOPED(buffer) cost = {0};
    cost_write_finding(&cost, finding);
    if (cost.size)
        buffer_printf(line, "  cost: %s", buffer_text(&cost));
    summary_end_line(output);
    buffer_printf(line, "  cause: %s", finding->cause);
    summary_end_line(output);
    if (number > 1 && finding->kind == FINDING_NUMERICS &&
        strcmp(finding->advice, finding[-1].advice) == 0)
        buffer_append_text(line, "  remedy: the same");
    else
        buffer_printf(line, "  remedy: %s", finding->advice);
    summary_end_line(output);
}

void summary_list_findings(struct summary_output *output, const struct run *run, size_t most) {
    size_t count = run->findings.count;
    for (size_t i = 0; i < count && i < most; i++)
        list_finding(output, &run->findings.items[i], i + 1);
    summary_write_rest(output, run, count, most, "finding");
    if (run->findings_omitted > 0)
        buffer_printf(&output->line, "%ssmaller findings left out: %lld", count > most ? "; " : "",
                      (long long)run->findings_omitted);
    summary_end_line(output);
}
