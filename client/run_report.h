/* A run's document on standard output, for people or, as CSV, its op table for programs. */
#ifndef CLIENT_RUN_REPORT_H
#define CLIENT_RUN_REPORT_H

#include <cjson/cJSON.h>

#include "client/display.h"
#include "client/run_view.h"

void run_report_print(const cJSON *document, enum format format);

/* The same, with the op table by op or by rank, and perhaps with only its rows in low precision. */
void run_report_print_view(const cJSON *document, struct run_view view);

/* Only the heading and the summary. Nothing in CSV. */
void run_report_print_top(const cJSON *document, enum format format);

/* Adds a row's number as a cell. */
void run_report_add_amount(struct table *table, const cJSON *row, const char *key,
                           struct label (*label)(double));

/* The table of the document's "casts". */
void run_report_print_casts(const cJSON *document, enum format format);

bool run_row_is_low_precision(const cJSON *row);

#endif
