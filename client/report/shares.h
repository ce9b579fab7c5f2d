/* A mix of dtypes in words. */
#ifndef CLIENT_REPORT_SHARES_H
#define CLIENT_REPORT_SHARES_H

#include "client/base/table.h"
#include "common/base/buffer.h"
#include "common/run/run.h"

/* Appends "bf16 86.0%, fp32 14.0%", largest first. CSV has the shares in full. */
void shares_write(struct buffer *out, const double shares[DTYPE_COUNT], enum format format);

/* Appends "by FLOPs: ...; by bytes: ..." for each basis that has data, but for those whose
 * bits are in `left_out`. */
void shares_write_bases(struct buffer *out, const struct coverage_shares *coverage,
                        unsigned left_out);

/* Adds a cell with the op's reason, or with several, each with its share of the op's calls. */
void shares_add_reasons(struct table *table, op_list reasons, const struct op_row *op);

#endif
