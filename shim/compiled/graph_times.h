/* Times a call of a compiled graph on a CPU, and shares that among its ops. Those that it calls a
 * library for, which are its matmul, conv and attention ops, have their own time. Fused ops have
 * none, so they divide the rest by their bytes. State is per thread. */
#ifndef SHIM_COMPILED_GRAPH_TIMES_H
#define SHIM_COMPILED_GRAPH_TIMES_H

#include "shim/graphs/tape.h"

/* `tape` holds the call's rows. Returns whether it is timed, and then needs VIEW_OPAQUE_OPS. */
bool graph_times_start(const void *graph, const struct tape *tape);

/* For any call that ends. */
void graph_times_stop(const void *graph);

#endif
