/* Compiled graphs, and the counting of their calls. Each call adds its work to the journal's rows
 * at once. Its sites follow a little later, in batches.
 *
 * Threads: any that holds the GIL. Every function keeps errno.
 * Fork: the child counts its own calls of the same graphs. */
#ifndef SHIM_COMPILED_GRAPHS_H
#define SHIM_COMPILED_GRAPHS_H

#include "shim/sites/lasting_texts.h"

struct graph;

enum graph_traits {
    GRAPH_HAS_OPAQUE_OPS = 1, /* which are left to the observer: see torch_op_is_opaque */
    GRAPH_UPDATES = 2,        /* it is an optimizer's */
};

/* How an op of a graph stands to the traced op whose place it has. */
enum graph_op_role { ROLE_AS_TRACED, ROLE_FINAL_FORM, ROLE_GRADIENT };

struct graph_op {
    const struct traced_place *place; /* may be NULL */
    int64_t kind;                     /* in the order in which they were added */
    int64_t role, count;
};

int graphs_prepare(void);

/* A backward graph names its `forward`, which must outlive it. NULL if there is no memory. */
struct graph *graph_create(const char *name, struct graph *forward, unsigned traits);

/* `words` are as op_kinds.h gives them. The ops come once, after all the kinds, with the number of
 * sizes that each call gives. These two return -ENOMEM if the graph is of no use. */
int graph_add_kind(struct graph *graph, const char *op, const char *device, bool is_update,
                   const int64_t *words, size_t word_count);
int graph_add_ops(struct graph *graph, const struct graph_op *ops, size_t count, size_t size_count);

/* Counts a call, and hides from the observer what it runs. Give the result to graph_leave, which
 * says whether the outputs may meet ops that are sampled. */
int graph_enter(struct graph *graph, const int64_t *sizes);
bool graph_leave(const struct graph *graph, int outer_view);

/* Before a call: a TensorImpl among its inputs is a weight that needs no gradient. Its
 * casts are a fault only once it has stayed the same from one step to another. */
void graph_saw_weight(struct graph *graph, const void *tensor_impl, bool has_changed);

void graph_destroy(struct graph *graph);

/* At exit: brings the sites up to date. */
void graphs_finish(void);

/* After graphs_finish, for the journal of a new block. */
void graphs_restart(void);

#endif
