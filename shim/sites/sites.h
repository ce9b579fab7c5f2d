/* The journal's sites, with indexes to find them and their texts again. One thread at a time. */
#ifndef SHIM_SITES_SITES_H
#define SHIM_SITES_SITES_H

#include "shim/sites/samples.h"

/* The journal's own copy of `text`; "" if there is no room. It lasts until a fork. */
const char *sites_text(const char *text);

/* `module` and the cause's location hold texts from sites_text. */
void sites_add(const struct sample *sample, enum sample_kind kind, const char *module,
               const struct cause *cause);

/* In a forked child. */
void sites_forget(void);

#endif
