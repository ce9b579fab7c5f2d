/* Ties each derivative to the forward op that made its autograd node. One thread at a time. */
#ifndef SHIM_SITES_NODES_H
#define SHIM_SITES_NODES_H

#include "shim/sites/samples.h"

void nodes_remember(const struct sample *forward, const char *module, const struct cause *cause);

/* -ENOENT if the forward op was not sampled. */
int nodes_explain_derivative(const struct sample *derivative, const char **module,
                             struct cause *cause);

#endif
