/* The journal's sites, with indexes to find them and their texts again. They are numbered from 1,
 * and 0 is none, which the functions here take too. One thread at a time.
 *
 * As the journal fills, it keeps its room for the sites that findings are made of. Others lose the
 * numbers in their modules' paths, and in the end their work goes under MODULE_NOT_SEEN. */
#ifndef SHIM_SITES_SITES_H
#define SHIM_SITES_SITES_H

#include "common/model/row.h"

/* Those who add a graph's calls in batches may hold back one in so many of them. */
enum { SITES_LAG_ONE_IN = 8 };

/* The journal's own copy of `text`; "" if there is no room. It lasts until a fork. */
const char *sites_text(const char *text);

/* The same for a module's path, which is folded if there is no room, and then MODULE_NOT_SEEN. */
const char *sites_module(const char *path);

/* Sets `*is_new` if it had to be added. Views have no sites. */
uint32_t sites_find(const struct row_key *row, const char *module, const struct cause *cause,
                    bool *is_new);

/* The fact keeps the highest value that it is given. */
void sites_raise_fact(uint32_t site, enum site_fact fact, uint64_t value);

/* `site` is not 0. The texts last until a fork. */
struct cause sites_cause(uint32_t site);

/* Whether two sites have the same reason and line. */
bool sites_blame_alike(uint32_t a, uint32_t b);

/* A sample that a graph captures waits on its tape, and is added as known at each replay. */
void sites_add(uint32_t site, enum sample_kind kind, const struct work *work);
void sites_add_known(uint32_t site, struct sampled calls);
void sites_add_followed(uint32_t site, uint64_t calls, double flops);

/* One call of a row, of which nobody knows where it ran. */
void sites_add_unexplained(uint32_t row, double flops);

/* In a forked child. */
void sites_forget(void);

/* The same, in a process that has not forked. */
void sites_restart(void);

#endif
