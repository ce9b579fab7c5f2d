/* Look-ups among the libraries that the job has loaded. Nothing here loads a library.
 * Any thread. A returned path belongs to the loader and lasts as long as its library. */
#ifndef SHIM_LIBRARIES_H
#define SHIM_LIBRARIES_H

#include <stdbool.h>

/* The path of the library that holds `address`: "" for the program itself, NULL for neither. */
const char *library_containing(const void *address);

/* The path of the first library whose path contains `part`, or NULL. */
const char *library_matching(const char *part);

/* Calls `visit` with each library's path. Only inside dlopen, where none can come or go. */
void library_visit_all(void (*visit)(const char *path));

/* A symbol of the library at `path` or of those that it needs, which keeps them loaded for good.
 * NULL if there is none. RTLD_NEXT cannot do this, because Python loads libraries privately. */
void *library_symbol(const char *path, const char *name);

/* A symbol that all of the process can see, as Python's are, or NULL. */
void *library_global(const char *name);

/* The symbol as that library's own code finds it: one that the job preloads, as it does another
 * allocator or a sanitizer, comes before those of the libraries that it needs. */
void *library_import(const char *path, const char *name);

/* Stores a symbol in the pointer at `place`, of any type. Returns whether it is one. */
bool library_bind(void *place, const void *symbol);

#endif
