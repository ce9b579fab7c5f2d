/* Works out how much memory a remedy would free at each site (enum site_fact), from samples.
 *
 * A tensor that a forward op made and a backward op reads was held as that backward pass began,
 * with all others of its kind. So no tensor needs to be referenced or watched. One thread at a
 * time. */
#ifndef SHIM_SITES_HELD_MEMORY_H
#define SHIM_SITES_HELD_MEMORY_H

#include "shim/sites/sample.h"

/* For each sample, in order, with the site that it was stored at or 0. */
void held_memory_saw(const struct sample *sample, uint32_t site, const struct cause *cause);

#endif
