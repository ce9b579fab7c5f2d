/* Adds kernel records to the journal, each under the op that launched it.
 * Only the collector's thread calls these, after kernels_create. */
#ifndef SHIM_GPU_KERNELS_H
#define SHIM_GPU_KERNELS_H

#include "common/format/journal.h"
#include "shim/gpu/cupti.h"

int kernels_create(struct journal *journal);

/* The journal has been renewed. */
void kernels_restart(void);

void kernels_add(const struct cupti_kernel *record);

/* How many records have come, and how many of those found their launch. */
struct kernel_counts {
    uint64_t records, matched;
};
struct kernel_counts kernels_count(void);

#endif
