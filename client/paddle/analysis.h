/* Counts the ops of a saved program, each once, into a run's document of the kind "static". */
#ifndef CLIENT_PADDLE_ANALYSIS_H
#define CLIENT_PADDLE_ANALYSIS_H

#include "client/draft.h"
#include "client/paddle/program.h"

/* The caller deletes the document; NULL if memory ran out. `labels` is as for draft_document. */
cJSON *analysis_document(const struct program *program, const struct launch_options *labels,
                         struct measure_by by);

/* Adds "blocks" to that document: each block's own coverage and rows. */
int analysis_add_blocks(const struct program *program, struct measure_by by, cJSON *document);

/* Add one op, or one cast of `source`, to a draft. */
void analysis_count_op(struct draft *draft, const struct op *op, enum dtype dtype, double bytes);
void analysis_count_cast(struct draft *draft, const struct value *source, enum dtype to);

#endif
