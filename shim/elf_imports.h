/* Redirects a loaded library's own references to a symbol, by changing its offset table.
 *
 * Unlike exporting the symbol, this touches nothing until the shim has checked the library, can
 * treat two callers differently, and works for variables. The shim's own calls of exec and
 * sigaction also still reach a sanitizer's.
 * Call it only while no library can be unloaded and no other thread calls it, as when one attaches.
 */
#ifndef SHIM_ELF_IMPORTS_H
#define SHIM_ELF_IMPORTS_H

#include "common/base/base.h"

typedef void any_function(void);

/* An array of these ends with {0}. */
struct redirect {
    /* A name that ends in '*' stands for the first symbol met that starts with the rest. */
    const char *symbol;
    any_function *replacement;
    void *original; /* where to store the function's own address; may be NULL */
    void *variable; /* in place of `replacement` */
    bool is_required;
    const char *matched; /* the whole name, once it has been met */
    size_t length;       /* of what must agree, once it has been measured */
};

/* The members that put `hook` in front of a function, and that function's address in `real`. The
 * compiler checks that the two have the same type. */
#define WRAP(name, hook, real)                                                                     \
    .symbol = (name), .replacement = (any_function *)(1 ? (hook) : (__typeof__(real))0),           \
    .original = (void *)&(real)

/* A function of libc, and ours that stands in for it. An array of these ends with {0}. Ours calls
 * libc's by name, and so reaches whatever the caller would have. It must not take that one's
 * address: in some programs the address leads back through the table that we change. */
struct replacement {
    const char *symbol;
    any_function *function;
};

#define REPLACE(name, hook) #name, (any_function *)(1 ? (hook) : (__typeof__(name) *)0)

/* Redirects the references of the library at `path`. Originals are looked up from the library at
 * `owner`, which must have been opened by name or be initialised. */
int imports_redirect(const char *path, const char *owner, struct redirect *redirects);

enum imports_scope { IMPORTS_ANY, IMPORTS_LIBC_FUNCTIONS };

/* Asks `choose` about every symbol that the library refers to, and redirects those for which it
 * gives an address, if they are in `scope`. The names last as long as the library. */
int imports_redirect_chosen(const char *path, enum imports_scope scope,
                            const void *(*choose)(const char *symbol));

/* The first required symbol that the library does not refer to, or NULL. Changes nothing. */
const char *imports_find_missing(const char *path, struct redirect *redirects);

/* The name of the first library that this one needs and that starts with `prefix`, or NULL. */
const char *imports_find_needed(const char *path, const char *prefix);

#endif
