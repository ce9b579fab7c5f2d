/* Measures the share of fp16 gradients that underflow to 0: of the results of the backward pass's
 * matmul, conv and attention ops. Any thread.
 *
 * Zeros count only as far as the tensor also has numbers below 2^-21. All of them count if most
 * of its other numbers are that small. */
#ifndef SHIM_HEALTH_UNDERFLOWS_H
#define SHIM_HEALTH_UNDERFLOWS_H

#include "shim/health/looks.h"

/* Such an op has given this dense result, in fp16. */
void underflows_saw_gradient(const struct row_key *key, const struct view *gradient);

/* This dense, wider gradient is about to be cast to fp16. */
void underflows_saw_cast(const struct view *gradient);

#endif
