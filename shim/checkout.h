/* The git checkout around the current folder, from its files: the shim may not start `git`.
 * No shared state. */
#ifndef SHIM_CHECKOUT_H
#define SHIM_CHECKOUT_H

#include <limits.h>

/* A string is empty where it cannot be told, as all are in a linked worktree or a submodule. */
struct checkout {
    char name[NAME_MAX + 1];
    char commit[72];
    char branch[256];
};

void checkout_find(struct checkout *checkout);

#endif
