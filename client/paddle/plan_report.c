#include "client/paddle/plan_report.h"

#include <stdio.h>
#include <string.h>

#include "client/display.h"
#include "client/run_report.h"
#include "client/shares.h"
#include "common/document/read.h"
#include "common/measure_by.h"
#include "common/text.h"

static void write_verdict(struct buffer *line, const cJSON *document) {
    const cJSON *coverage = member(document, "coverage"), *settings = member(document, "settings");
    const char *basis = text_of(coverage, "basis"), *device = text_of(settings, "device");
    double share = number_of(coverage, "low_precision");
    buffer_printf(line, "%s with Paddle %s%s%s: ", text_or(settings, "level", "?"),
                  text_or(settings, "framework_version", "?"), device ? " on " : "",
                  device ? device : "");
    if (!basis || isnan(share)) {
        buffer_append_text(line, "coverage is not known: the program has no floating-point work "
                                 "that can be measured");
        return;
    }
    buffer_printf(line, "%s of %s would run in %s", label_percent(share).text,
                  label_basis(basis).text, text_or(settings, "dtype", "?"));
}

static void write_shares(struct buffer *line, const cJSON *document) {
    const cJSON *coverage = member(document, "coverage");
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        if (cJSON_IsObject(member(coverage, basis_names[basis]))) {
            buffer_printf(line, "%sby %s: ", line->size ? "; " : "",
                          label_basis(basis_names[basis]).text);
            shares_write(line, coverage, basis_names[basis]);
        }
    }
}

static void write_list(struct buffer *line, const char *parameter, const cJSON *names) {
    const cJSON *name;
    cJSON_ArrayForEach(name, names) {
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

static void write_casts(struct buffer *cell, const cJSON *op) {
    const cJSON *cast;
    cJSON_ArrayForEach(cast, member(op, "casts"))
        buffer_printf(cell, "%sinput %s to %s", cell->size ? ", " : "",
                      text_or(cast, "input", label_count(number_of(cast, "input")).text),
                      text_or(cast, "to", "?"));
}

/* PIR spends most of its ops on parameters, constants and lists, which would bury the rest. */
static bool is_clutter(const cJSON *op) {
    const char *name = text_or(op, "op", "");
    return text_starts_with(name, "builtin.") ||
           text_in_list(name, strlen(name), "full full_int_array");
}

static void print_ops(const cJSON *document, enum format format) {
    static const struct column columns[] = {
        {"index", true},   {"block", true}, {"op", false},    {"dtype", false},
        {"reason", false}, {"flops", true}, {"casts", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    struct buffer casts = {0};
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops")) {
        if (format != FORMAT_CSV && is_clutter(op))
            continue;
        run_report_add_amount(&table, op, "index", label_count);
        run_report_add_amount(&table, op, "block", label_count);
        table_add(&table, text_of(op, "op"));
        table_add(&table, text_of(op, "dtype"));
        table_add(&table, text_of(op, "reason"));
        run_report_add_amount(&table, op, "flops", label_flops);
        buffer_clear(&casts);
        write_casts(&casts, op);
        table_add(&table, casts.size ? buffer_text(&casts) : NULL);
    }
    buffer_free(&casts);
    table_print(&table);
}

void plan_report_print(const cJSON *document, enum format format) {
    void (*const writers[])(struct buffer *, const cJSON *) = {write_verdict, write_shares,
                                                               write_call};
    struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        buffer_clear(&line);
        writers[i](&line, document);
        if (line.size)
            print_paragraph(format, buffer_text(&line));
    }
    buffer_free(&line);
    const cJSON *note;
    cJSON_ArrayForEach(note, member(document, "notes"))
        print_paragraph(format, note->valuestring);
    print_paragraph(format, "");
    print_ops(document, format);
    if (format != FORMAT_CSV && cJSON_GetArraySize(member(document, "casts"))) {
        putchar('\n');
        run_report_print_casts(document, format);
    }
}
