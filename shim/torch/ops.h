/* What the shim knows about each PyTorch op that it has met.
 *
 * Threads: any. Finding a known op takes no lock. An op's description never changes and is never
 * freed, and a forked child keeps using it. */
#ifndef SHIM_TORCH_OPS_H
#define SHIM_TORCH_OPS_H

#include "shim/torch/flops.h"

enum op_trait {
    /* It is not one of PyTorch's own kernels, and may do its work through other ops. */
    OP_CUSTOM = 1 << 0,
    /* Custom, and from outside PyTorch: if it runs a kernel of its own, the user should know. */
    OP_THIRD_PARTY = 1 << 1,
    /* It has a kernel, but only to call the matmuls that we want to see. */
    OP_WRAPS_MATMULS = 1 << 2,
    /* It computes in its main operand's dtype, whatever its other inputs are. */
    OP_NO_PROMOTION = 1 << 3,
    /* Its last argument, if given, is the dtype that it computes in. */
    OP_TAKES_DTYPE = 1 << 4,
    /* Its last argument says whether it widens fp16 to fp32. */
    OP_TAKES_HALF_TO_FLOAT = 1 << 5,
    /* Without a dtype argument it makes a tensor of the default floating dtype. */
    OP_MAKES_FLOATS = 1 << 6,
    /* (source, dtype, ...) */
    OP_CONVERTS = 1 << 7,
    /* (destination, source, ...), as tensors or as lists. */
    OP_COPIES = 1 << 8,
    /* Autograd saves something of its result, and so is still busy after the kernel has run. */
    OP_SAVES_RESULT = 1 << 9,
    /* A gradient scaler runs it once the backward passes are done, even if it skips the update. */
    OP_ENDS_STEP = 1 << 10,
    /* Given only integers, it computes in the default floating dtype. */
    OP_FLOATS_INTEGERS = 1 << 11,
    /* It multiplies integers, even if it is given floats to quantize first. */
    OP_QUANTIZED = 1 << 12,
    /* What follows it may run outside the dispatcher. */
    OP_LEADS_TO_BYPASS = 1 << 13,
};

struct torch_op {
    const char *schema_name; /* PyTorch's own string; its address identifies the overload */
    enum op_class op_class;
    unsigned traits;
    uint8_t operand;     /* the index of the main operand */
    uint8_t out_count;   /* trailing out= arguments, which are not inputs */
    flop_formula *flops; /* NULL if there is none */
    struct torch_op_kernels kernels;
    char name[];
};

/* -ENOENT: the record is a named scope, not an op. -ENOSPC: there are too many different ops. */
int torch_op_find(const struct torch_record *record, const struct torch_op **found);

/* Fills in an op's class, traits, operand and formula from its name. */
void torch_op_apply_rules(struct torch_op *op);

#endif
