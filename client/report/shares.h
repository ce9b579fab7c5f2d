/* Shares in words: of a run's dtypes on each basis, and of an op's reasons. */
#ifndef CLIENT_REPORT_SHARES_H
#define CLIENT_REPORT_SHARES_H

#include "client/base/table.h"
#include "common/base/buffer.h"
#include "common/run/run.h"

/* Appends "by FLOPs: ...; by bytes: ..." for each basis that has data, but for those whose
 * bits are in `left_out`. */
void shares_write_bases(struct buffer *out, const struct coverage_shares *coverage,
                        unsigned left_out);

/* Adds a cell with the op's reason, or with several, each with its share of the op's calls. */
void shares_add_reasons(struct table *table, op_list reasons, const struct op_row *op);

#endif
