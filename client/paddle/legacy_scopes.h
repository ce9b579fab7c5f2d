/* Finds a legacy program's variables by name, as Paddle does: in an op's own block, and then
 * breadth first through parent and forward blocks. One thread. */
#ifndef CLIENT_PADDLE_LEGACY_SCOPES_H
#define CLIENT_PADDLE_LEGACY_SCOPES_H

#include "client/paddle/legacy.pb-c.h"
#include "client/paddle/program.h"

/* Its names point into the message, and its memory is the program's. */
struct scope {
    struct named_value *variables; /* sorted by name */
    size_t count;
};

/* The scopes that one block sees, nearest first. */
struct scope_chain {
    const struct scope *scopes[PROGRAM_NESTING_MAX];
    size_t count;
};

/* Gives one scope for each block. */
int scopes_read(const Legacy__Program *message, struct program *program, struct scope **scopes,
                struct error *error);

int scope_chain_build(const Legacy__Program *message, const struct scope *scopes, size_t block,
                      struct scope_chain *chain, struct error *error);

/* NULL if no block of the chain declares it. */
struct value *scope_chain_find(const struct scope_chain *chain, const char *name);

#endif
