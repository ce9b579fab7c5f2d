#include "shim/sites/autograd_nodes.h"

#include <errno.h>

#include "shim/sites/address_table.h"

enum rank { SHARED_LIGHT = 1, SHARED_HEAVY, OWN };

struct node {
    struct cause place, cause;
    enum rank rank; /* of the ops that share a node, the first matmul speaks for all */
};

static struct address_table nodes = {.value_size = sizeof(struct node), .limit = 1 << 20};

void nodes_remember(const struct sample *forward, struct cause place, const struct cause *cause) {
    struct node *node = forward->node ? address_table_add(&nodes, forward->node) : NULL;
    enum rank rank = !forward->node_is_shared                    ? OWN
                     : op_class_has_flops(forward->key.op_class) ? SHARED_HEAVY
                                                                 : SHARED_LIGHT;
    if (node && (rank == OWN || rank > node->rank))
        *node = (struct node){place, *cause, rank};
}

static bool follows_forward_op(const struct row_key *key, enum reason reason) {
    if (reason == REASON_NONE || reason == REASON_RECAST)
        return false;
    if (reason == REASON_UNALIGNED)
        return op_class_has_flops(key->op_class) && !dtype_is_wide(key->dtype);
    return dtype_is_wide(key->dtype);
}

struct cause cause_following(const struct row_key *key, const struct cause *forward) {
    if (forward && follows_forward_op(key, forward->reason))
        return *forward;
    struct cause cause = cause_without_blame(REASON_NONE);
    if (dtype_is_wide(key->dtype)) /* such as the sum of an fp32 weight's gradients */
        cause.reason = op_class_has_flops(key->op_class) ? REASON_UNKNOWN : REASON_POLICY;
    return cause;
}

int nodes_explain_derivative(const struct sample *derivative, const char **module,
                             struct cause *cause) {
    const struct node *node =
        derivative->node ? address_table_find(&nodes, derivative->node) : NULL;
    if (derivative->node && !node)
        return -ENOENT;
    if (node)
        *module = node->place.location.module;
    *cause = cause_following(&derivative->key, node ? &node->cause : NULL);
    return 0;
}

const struct cause *nodes_place(uint64_t key) {
    const struct node *node = address_table_find(&nodes, key);
    return node ? &node->place : NULL;
}

const char *nodes_module(uint64_t key) {
    const struct cause *place = nodes_place(key);
    return place ? place->location.module : "";
}

const struct cause *nodes_fault(uint64_t key) {
    const struct node *node = address_table_find(&nodes, key);
    enum reason reason = node ? node->cause.reason : REASON_NONE;
    bool is_wide = reason != REASON_NONE && reason != REASON_RECAST && reason != REASON_UNALIGNED;
    return is_wide && reason != REASON_POLICY ? &node->cause : NULL;
}
