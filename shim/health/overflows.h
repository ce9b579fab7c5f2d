/* Traces a NaN or an Inf back to the op that made the first one.
 *
 * A flawed result takes the origin of its flawed inputs, or is a new origin. So only what reaches
 * the loss or the gradients is blamed, and a mask's -Inf that a softmax swallows never is.
 * Threads: any. Fork: the child calls overflows_forget. */
#ifndef SHIM_HEALTH_OVERFLOWS_H
#define SHIM_HEALTH_OVERFLOWS_H

#include <stdatomic.h>

#include "shim/health/looks.h"

/* Fill a look with these two for each op that is searched, and then end it. */
void overflows_add_input(struct look *look, const struct view *input);
void overflows_add_result(struct look *look, const struct view *result);

/* With `checks_gradients`, its inputs are those that a scaler decides by. `node` is as for
 * look_submit_with_place. */
void overflows_end_op(struct look *look, bool checks_gradients, uint64_t node);

/* On a CPU the processor itself tells of an overflow, in any step and for nothing. While this is
 * set, call the function after each op. */
extern atomic_bool overflows_watch_processor;
void overflows_check_processor(const struct row_key *key, int row, bool is_searched);

/* For judges. The first takes a look at the loss, and the second the step after a scaler's check.
 */
void overflows_blame_loss(const struct look *look);
void overflows_blame_gradients(uint64_t step);

void overflows_forget(void);

#endif
