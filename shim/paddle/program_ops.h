/* What the shim knows of each op of a static program, legacy or PIR, by the address of the object
 * that runs it. Paddle would look all that up by name at each run.
 *
 * Any thread, without locks: an executor makes an op before it runs it, and runs it on one thread
 * at a time. No destructor can be hooked, so entries that have not run for long make room. */
#ifndef SHIM_PADDLE_PROGRAM_OPS_H
#define SHIM_PADDLE_PROGRAM_OPS_H

#include "shim/paddle/ops.h"
#include "shim/sites/lasting_texts.h"

enum program_op_traits {
    PROGRAM_OP_HAS_KERNEL = 1, /* which `dtype` and `backend` describe */
    PROGRAM_OP_HAS_RUN = 2,
    PROGRAM_OP_MAKES_LOSS = 4,
    PROGRAM_OP_TAKES_LOSS = 8,
};

struct program_op {
    _Atomic(const void *) address;
    struct paddle_op *op;            /* NULL if there was no room for it */
    const struct traced_place *made; /* where; may be NULL */
    const char *equation;            /* of an einsum; else NULL */
    _Atomic uint32_t last_run;
    uint8_t dtype, backend; /* in Paddle's codes */
    uint8_t phase;          /* as its role tells; PHASE_FORWARD if it has none */
    uint8_t traits;
};

/* Starts the entry of a new object afresh. NULL if there is no memory. Keeps errno. */
struct program_op *program_op_add(const void *address);

/* NULL if it has no entry. */
struct program_op *program_op_find(const void *address);

/* Fills in what the program records of the op. `inputs` is NULL in PIR. Keeps errno. */
void program_op_describe(struct program_op *entry, struct paddle_attributes attributes,
                         const struct paddle_slots *inputs);

#endif
