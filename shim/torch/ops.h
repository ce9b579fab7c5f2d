/* What the shim knows about each PyTorch op that it has met.
 *
 * Threads: any. Finding a known op takes no lock. An op's description never changes and is never
 * freed, and a forked child keeps using it. */
#ifndef SHIM_TORCH_OPS_H
#define SHIM_TORCH_OPS_H

#include "common/rules/torch_rules.h"
#include "shim/torch/abi.h"

struct torch_op {
    const char *schema_name; /* PyTorch's own string; its address identifies the overload */
    struct torch_rule rule;
    uint8_t out_count; /* trailing out= arguments, which are not inputs */
    bool is_in_place;  /* it changes its first argument */
    struct torch_op_kernels kernels;
    char name[];
};

/* -ENOENT: the record is a named scope, not an op. -ENOSPC: there are too many different ops. */
int torch_op_find(const struct torch_record *record, const struct torch_op **found);

#endif
