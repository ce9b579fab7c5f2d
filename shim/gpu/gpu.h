/* GPU kernels, through CUPTI: what the rest of the shim tells the collector.
 *
 * Tracing starts when the driver calls InitializeInjection, or else at the first op on a GPU. A
 * process that never uses CUDA pays a comparison for each op, and gets no thread.
 * Threads: any. Every function keeps errno. Fork: a child never touches CUPTI if its parent did. */
#ifndef SHIM_GPU_GPU_H
#define SHIM_GPU_GPU_H

#include "common/model/row.h"
#include "shim/gpu/tracing.h"

/* Reads the settings. Call it inside dlopen, when a framework has attached; repeats do nothing. */
void gpu_prepare(void);

/* The kernels that this thread launches from now on belong to that op, or with NULL to none. The
 * key's strings must last for ever. */
void gpu_set_op(const struct row_key *key);

/* The same, by the index of a row whose key this process has given gpu_set_op before; or with a
 * negative number for none. */
static inline void gpu_set_row(int row) {
    tracing_op = row < 0 ? 0 : (uint32_t)row + 1;
}

/* Around the launch of a graph whose ops are counted. Any other graph gives a blind spot. */
static inline void gpu_set_counted_replay(bool is_launching) {
    tracing_known_graph = is_launching;
}

/* Nothing is traced between profiled blocks. Pausing puts the last kernels in the journal, and the
 * journal must be a new one before tracing goes on. */
void gpu_pause(bool is_paused);

/* Gives CUPTI up for good, or keeps us from starting, and returns when `tool` can have it. */
void gpu_yield(const char *tool);

#endif
