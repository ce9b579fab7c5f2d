/* Paddle spells an op in several ways: `matmul` in its API, `pd_op.matmul` or `onednn_op.matmul` in
 * PIR, and `matmul_v2` in legacy programs and AMP lists. ampprof keeps the API's spelling.
 * Any thread. Linear time: cache the answers. */
#ifndef COMMON_RULES_PADDLE_NAMES_H
#define COMMON_RULES_PADDLE_NAMES_H

#include "common/model/row.h"

/* From an API or PIR name. The underscore of an in-place op goes: `pd_op.scale_` is `scale`. */
void paddle_name_from_api(const char *name, char canonical[ROW_NAME_MAX + 1]);

/* The API of sparse tensors has the same names, and PIR adds `_sp`. Both give `sparse_matmul`. */
void paddle_name_from_sparse_api(const char *name, char canonical[ROW_NAME_MAX + 1]);

/* From a legacy name, which can mean another op: legacy `sum` is `add_n`. */
void paddle_name_from_legacy(const char *name, char canonical[ROW_NAME_MAX + 1]);

/* These take a canonical name. */
void paddle_name_of_forward(const char *name, char forward[ROW_NAME_MAX + 1]);
enum op_class paddle_op_class(const char *name);

/* What the name alone tells: backward for a gradient, optimizer for an update, else forward. */
enum phase paddle_op_phase(const char *name);

/* What the attribute `op_role` of a legacy op tells. */
enum phase paddle_role_phase(int64_t role);
bool paddle_role_is_loss(int64_t role);

#endif
