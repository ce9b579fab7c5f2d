/* A comparison as CSV, and the cells that its table for people has too. */
#ifndef CLIENT_DIFF_CSV_H
#define CLIENT_DIFF_CSV_H

#include "client/table.h"

/* One table: the ops, then the modules' ops, then the findings. The column "row" says which. */
void diff_csv_print(const cJSON *comparison);

/* `use` is an op's "a" or "b". */
void diff_add_dtypes(struct table *table, const cJSON *use);
void diff_add_phases(struct table *table, const cJSON *op);

#endif
