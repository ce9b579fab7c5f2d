#include "client/base/table.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/base/display.h"
#include "common/json/json.h"
#include "common/json/read.h"

static int error_status = EXIT_ERROR;

void table_set_error_status(int status) {
    error_status = status;
}

static _Noreturn void exit_out_of_memory(void) {
    fputs("ampprof: out of memory\n", stderr);
    exit(error_status);
}

/* A spreadsheet runs what follows one of these signs, even after blanks, unless that is nothing or
 * makes a plain number. web/lib/csv.js has the same rule. */
static bool is_formula(const char *text) {
    text += strspn(text, " \t\r\n");
    if (!*text || !strchr("=+-@", *text))
        return false;
    if (*text == '=' || *text == '@')
        return text[1];
    text += 1 + strspn(text + 1, "0123456789");
    text += *text == '.';
    return text[strspn(text, "0123456789")];
}

static void escape_csv(struct buffer *out, const char *text) {
    bool formula = is_formula(text);
    bool quoted = formula || strpbrk(text, ",;\"\t\r\n");
    buffer_printf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *text; text++)
        buffer_append(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    buffer_append_text(out, quoted ? "\"" : "");
}

static void escape_markdown(struct buffer *out, const char *text) {
    SCOPED(buffer) plain = {0};
    display_escape(&plain, text);
    for (const char *start = buffer_text(&plain), *at = start; *at; at++) {
        buffer_printf(out, strchr("\\`*_[]<>|~&$#", *at) ? "\\%c" : "%c", *at);
        /* GitHub finds mentions after it has undone escapes; a zero-width space breaks one. */
        if (*at == '@' && (at == start || !isalnum((unsigned char)at[-1])))
            buffer_append_text(out, "&#8203;");
    }
    out->failed |= plain.failed;
}

static void escape(struct buffer *out, enum format format, const char *text) {
    if (format == FORMAT_CSV)
        escape_csv(out, text);
    else if (format == FORMAT_MARKDOWN)
        escape_markdown(out, text);
    else
        display_escape(out, text);
}

static void end_cell(struct table *table) {
    buffer_append(&table->cells, "", 1);
    table->cell_count++;
}

void table_add(struct table *table, const char *text) {
    escape(&table->cells, table->format, text ? text : table->format == FORMAT_CSV ? "" : "-");
    end_cell(table);
}

void table_add_buffer(struct table *table, struct buffer *text) {
    table_add(table, text->size ? buffer_text(text) : NULL);
    table->cells.failed |= text->failed;
    buffer_free(text);
}

void table_add_number(struct table *table, double number, const char *label) {
    if (table->format != FORMAT_CSV || isnan(number)) {
        table_add(table, isnan(number) ? NULL : label);
        return;
    }
    buffer_append_text(&table->cells, label_exact(number).text);
    end_cell(table);
}

void table_add_count(struct table *table, int64_t count) {
    if (count < 0) {
        table_add(table, NULL);
        return;
    }
    buffer_printf(&table->cells, "%lld", (long long)count);
    end_cell(table);
}

void table_add_amount(struct table *table, double amount, struct label (*label)(double)) {
    table_add_number(table, amount, label(amount).text);
}

void table_add_json(struct table *table, const cJSON *value) {
    SCOPED(buffer) text = {0};
    JSON_EACH(word, value)
        buffer_printf(&text, "%s%s", text.size ? " " : "", word->valuestring);
    if (cJSON_IsNumber(value))
        buffer_append_text(&text, label_count(value->valuedouble).text);
    if (cJSON_IsBool(value))
        buffer_append_text(&text, cJSON_IsTrue(value) ? "yes" : "no");
    table_add(table, text.size ? buffer_text(&text) : cJSON_GetStringValue(value));
}

share_labeler *table_share_labeler(enum format format) {
    return format == FORMAT_CSV ? label_exact : label_percent;
}

static void print_cell(const struct table *table, size_t index, size_t width, const char *text) {
    const struct column *column = &table->columns[index];
    bool last = !column[1].title;
    int padding = table->format == FORMAT_TABLE ? (int)(width - display_width(text)) : 0;
    const char *mark = !table->is_sampled ? "" : text == column->title ? ",sampled" : ",yes";
    if (table->format == FORMAT_CSV)
        printf("%s%s%s", text, last ? mark : "", last ? "\n" : ",");
    else if (table->format == FORMAT_MARKDOWN)
        printf("| %s %s", text, last ? "|\n" : "");
    else if (column->is_number)
        printf("%*s%s%s", padding, "", text, last ? "\n" : "  ");
    else
        printf("%s%*s%s", text, last ? 0 : padding, "", last ? "\n" : "  ");
}

void table_print(struct table *table) {
    if (table->cells.failed)
        exit_out_of_memory();
    size_t widths[TABLE_COLUMNS_MAX] = {0}, count = 1;
    while (count < TABLE_COLUMNS_MAX && table->columns[count].title)
        count++;
    for (size_t i = 0; i < count; i++)
        widths[i] = display_width(table->columns[i].title);
    const char *cell = buffer_text(&table->cells);
    for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1)
        if (display_width(cell) > widths[i % count])
            widths[i % count] = display_width(cell);

    for (size_t i = 0; i < count; i++)
        print_cell(table, i, widths[i], table->columns[i].title);
    for (size_t i = 0; table->format == FORMAT_MARKDOWN && i < count; i++)
        print_cell(table, i, 0, table->columns[i].is_number ? "---:" : "---");
    cell = buffer_text(&table->cells);
    for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1)
        print_cell(table, i % count, widths[i % count], cell);
    buffer_free(&table->cells);
}

void print_styled(enum format format, enum line_style style, const char *text_format, ...) {
    /* Two spaces keep Markdown's lines apart. */
    static const struct {
        const char *before, *after;
    } marks[][FORMAT_COUNT] = {
        [LINE_PLAIN] = {[FORMAT_TABLE] = {"", ""}, [FORMAT_MARKDOWN] = {"", "  "}},
        [LINE_HEADLINE] = {[FORMAT_TABLE] = {"", ""}, [FORMAT_MARKDOWN] = {"**", "**"}},
        [LINE_ITEM] = {[FORMAT_TABLE] = {"  ", ""}, [FORMAT_MARKDOWN] = {"- ", ""}}};
    if (!marks[style][format].before)
        return;
    char *text;
    va_list args;
    va_start(args, text_format);
    int length = vasprintf(&text, text_format, args);
    va_end(args);
    if (length < 0)
        exit_out_of_memory();
    SCOPED(buffer) line = {0};
    escape(&line, format, text);
    free(text);
    if (line.failed)
        exit_out_of_memory();
    if (length > 0)
        printf("%s%s%s", marks[style][format].before, buffer_text(&line),
               marks[style][format].after);
    putchar('\n');
}

void print_paragraph(enum format format, const char *text) {
    print_styled(format, LINE_PLAIN, "%s", text);
}

void print_and_clear(enum format format, struct buffer *line) {
    if (line->size)
        print_paragraph(format, buffer_text(line));
    buffer_clear(line);
}

int print_json(const cJSON *document, struct error *error) {
    char *json = json_print(document);
    bool is_whole = !json_failed() && json;
    if (is_whole)
        puts(json);
    cJSON_free(json);
    return is_whole ? 0 : fail(error, ENOMEM, "out of memory");
}
