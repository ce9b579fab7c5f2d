#include "client/paddle/plan_report.h"

#include <stdio.h>

#include "client/report/run_report.h"
#include "client/report/shares.h"
#include "common/base/text.h"
#include "common/json/read.h"
#include "common/model/measure_by.h"

static void write_verdict(struct buffer *line, const cJSON *settings,
                          const struct coverage_shares *coverage) {
    const char *device = text_of(settings, "device");
    double share = coverage->covered;
    buffer_printf(line, "%s with Paddle %s%s%s: ", text_or(settings, "level", "?"),
                  text_or(settings, "framework_version", "?"), device ? " on " : "",
                  or_else(device, ""));
    if (isnan(share)) {
        buffer_append_text(line, "coverage is not known: the program has no floating-point work "
                                 "that can be measured");
        return;
    }
    buffer_printf(line, "%s of %s would run in %s", label_percent(share).text,
                  label_basis(coverage->basis), text_or(settings, "dtype", "?"));
}

static void write_list(struct buffer *line, const char *parameter, const cJSON *names) {
    JSON_EACH(name, names) {
        if (name == names->child)
            buffer_printf(line, ", %s={", parameter);
        buffer_printf(line, "'%s'%s", name->valuestring, name->next ? ", " : "}");
    }
}

/* Paddle ignores a name that is not in its own spelling, so give the call as it must be written. */
static void write_call(struct buffer *line, const cJSON *document) {
    const cJSON *settings = member(document, "settings");
    buffer_printf(line, "in the script: paddle.amp.auto_cast(level='%s', dtype='%s'",
                  text_or(settings, "level", "?"),
                  text_is(settings, "dtype", "bf16") ? "bfloat16" : "float16");
    write_list(line, "custom_white_list", member(settings, "custom_allow"));
    write_list(line, "custom_black_list", member(settings, "custom_block"));
    buffer_append_text(line,
                       cJSON_IsTrue(member(settings, "promote")) ? ")" : ", use_promote=False)");
}

static void add_casts(struct table *table, const cJSON *op) {
    struct buffer cell = {0};
    JSON_EACH(cast, member(op, "casts"))
        buffer_printf(&cell, "%sinput %s to %s", cell.size ? ", " : "",
                      text_or(cast, "input", label_count(number_of(cast, "input")).text),
                      text_or(cast, "to", "?"));
    table_add_buffer(table, &cell);
}

/* PIR spends most of its ops on parameters, constants and lists, which would bury the rest. */
static bool is_clutter(const cJSON *op) {
    const char *name = text_or(op, "op", "");
    return text_starts_with(name, "builtin.") || text_is_among(name, "full full_int_array");
}

static void print_ops(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"index", true},   {"block", true}, {"op", false},    {"dtype", false},
        {"reason", false}, {"flops", true}, {"casts", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    JSON_EACH(op, member(document, "ops")) {
        if (format != FORMAT_CSV && is_clutter(op))
            continue;
        table_add_amount(&table, number_of(op, "index"), label_count);
        table_add_amount(&table, number_of(op, "block"), label_count);
        table_add(&table, text_of(op, "op"));
        table_add(&table, text_of(op, "dtype"));
        table_add(&table, text_of(op, "reason"));
        table_add_amount(&table, number_of(op, "flops"), label_flops);
        add_casts(&table, op);
    }
    table_print(&table);
}

void plan_report_print(const cJSON *document, const struct run *totals, enum format format) {
    SCOPED(buffer) line = {0};
    write_verdict(&line, member(document, "settings"), &totals->coverage);
    print_and_clear(format, &line);
    shares_write_bases(&line, &totals->coverage, 0);
    print_and_clear(format, &line);
    write_call(&line, document);
    print_and_clear(format, &line);
    JSON_EACH(note, member(document, "notes"))
        print_paragraph(format, note->valuestring);
    print_paragraph(format, "");
    print_ops(document, format);
    if (format != FORMAT_CSV && totals->casts.count) {
        putchar('\n');
        run_report_print_casts(totals->casts, format);
    }
}
