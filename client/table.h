/* Tables on standard output, for the terminal, for CSV and for Markdown. Cells stay text in all. */
#ifndef CLIENT_TABLE_H
#define CLIENT_TABLE_H

#include "common/buffer.h"

enum format { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV, FORMAT_MARKDOWN, FORMAT_COUNT };
enum { TABLE_COLUMNS_MAX = 24 };

struct column {
    const char *title; /* NULL ends an array of these */
    bool is_number;    /* aligned right */
};

/* Set the first two members, add cells row by row, and print. */
struct table {
    const struct column *columns;
    enum format format;
    struct buffer cells; /* escaped for the format, each ended by a NUL */
    size_t cell_count;
};

/* NULL is a value that is not known: "-", or nothing in CSV. */
void table_add(struct table *table, const char *text);

/* In CSV the number in full, for programs; elsewhere `label`, for people. NaN is not known. */
void table_add_number(struct table *table, double number, const char *label);

/* Prints the table and frees it. Exits if memory ran out. */
void table_print(struct table *table);

/* Prints a line of prose in the same format; nothing in CSV. */
void print_paragraph(enum format format, const char *text);

#endif
