/* Tables on standard output, for the terminal, for CSV and for Markdown. Cells stay text in all. */
#ifndef CLIENT_BASE_TABLE_H
#define CLIENT_BASE_TABLE_H

#include <cjson/cJSON.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/run/number_text.h"

enum format { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV, FORMAT_MARKDOWN, FORMAT_COUNT };
enum { TABLE_COLUMNS_MAX = 24 };

struct column {
    const char *title; /* NULL ends an array of these */
    bool is_number;    /* aligned right */
};

/* Set the members before `cells`, add cells row by row, and print. */
struct table {
    const struct column *columns;
    enum format format;
    bool is_sampled;     /* CSV, which has no prose to say so, then ends each row with "sampled" */
    struct buffer cells; /* escaped for the format, each ended by a NUL */
    size_t cell_count;
};

/* NULL is a value that is not known: "-", or nothing in CSV. */
void table_add(struct table *table, const char *text);

/* Adds the text, or NULL if it is empty, and frees it. */
void table_add_buffer(struct table *table, struct buffer *text);

/* In CSV the number in full, for programs; elsewhere `label`, for people. NaN is not known. */
void table_add_number(struct table *table, double number, const char *label);

/* The same with the label that a function gives it. */
void table_add_amount(struct table *table, double amount, struct label (*label)(double));

/* With all its digits; negative is not known. */
void table_add_count(struct table *table, int64_t count);

/* A text, a count, a flag as yes or no, or an array of words. */
void table_add_json(struct table *table, const cJSON *value);

/* For a share within a cell's text: in CSV in full and from 0 to 1, elsewhere as a percentage. */
share_labeler *table_share_labeler(enum format format);

/* If memory runs out, the functions below exit with this status, or else with EXIT_ERROR. */
void table_set_error_status(int status);

/* Prints the table and frees it. */
void table_print(struct table *table);

/* Prints a line of prose in the same format; nothing in CSV. */
void print_paragraph(enum format format, const char *text);

/* Prints the line as a paragraph, unless it is empty, and clears it. */
void print_and_clear(enum format format, struct buffer *line);

/* As print_paragraph, for formatted text. In Markdown a headline is bold, and an item is in a list.
 */
enum line_style { LINE_PLAIN, LINE_HEADLINE, LINE_ITEM };
void print_styled(enum format format, enum line_style style, const char *text_format, ...)
    PRINTF_LIKE(3, 4);

/* Prints a document on one line. -ENOMEM if it, or any part of it, could not be made. */
int print_json(const cJSON *document, struct error *error);

#endif
