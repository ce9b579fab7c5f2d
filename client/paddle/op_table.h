/* Paddle's own table of op statistics, byte for byte, from a run's document. */
#ifndef CLIENT_PADDLE_OP_TABLE_H
#define CLIENT_PADDLE_OP_TABLE_H

#include <cjson/cJSON.h>

#include "common/error.h"

/* Prints the document's native rows; with none, its forward and optimizer ops. A static run gets
 * the banners of Paddle's static collector, and a table for each of its "blocks" if it has several.
 */
int op_table_print(const cJSON *document, bool low_precision_only, struct error *error);

#endif
