#include "shim/compiled/graph_times.h"

#include <stdlib.h>
#include <string.h>

#include "shim/recorder.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/timeline/op_times.h"
#include "shim/torch/observer.h"

struct timed_call {
    const void *graph;
    unsigned forks;
    struct op_timing timing;
    struct product_times products;
    size_t row_count;
    struct tape_entry rows[]; /* a copy, as another thread may call the graph at other sizes */
};

static THREAD_LOCAL struct timed_call *running;

bool graph_times_start(const void *graph, const struct tape *tape) {
    const struct buffer *rows = &tape->rows.items;
    if (!op_times_are_wanted() || running || !rows->size ||
        !(running = calloc(1, sizeof *running + rows->size)))
        return false;
    running->graph = graph;
    running->forks = sampling_forks();
    running->row_count = rows->size / sizeof *running->rows;
    memcpy(running->rows, rows->data, rows->size);
    observer_product_times = &running->products;
    running->timing = op_times_start();
    return true;
}

static void share_out(const struct timed_call *call, const struct journal *journal,
                      uint64_t fused_ns) {
    double product_flops[CLASS_COUNT][DTYPE_COUNT] = {0}, fused_bytes = 0;
    for (int is_sharing = 0; is_sharing < 2; is_sharing++) {
        for (const struct tape_entry *row = call->rows; row < call->rows + call->row_count; row++) {
            const struct row_key key = journal_row_key(journal, row->index);
            if (key.kind != ROW_OP || key.op_class == CLASS_VIEW)
                continue;
            const uint64_t own_ns = call->products.ns[key.op_class][key.dtype];
            const double weight = (double)(own_ns ? row->work.flops : row->work.bytes) + 1;
            double *total = own_ns ? &product_flops[key.op_class][key.dtype] : &fused_bytes;
            if (is_sharing)
                op_times_add((int)row->index, row->calls,
                             (uint64_t)((double)(own_ns ? own_ns : fused_ns) * weight / *total));
            else
                *total += weight;
        }
    }
}

void graph_times_stop(const void *graph) {
    struct timed_call *call = running;
    if (!call || call->graph != graph)
        return;
    const uint64_t fused_ns = op_times_stop(&call->timing);
    running = NULL;
    observer_product_times = NULL;
    const struct journal *journal = recorder_journal();
    if (journal && call->forks == sampling_forks())
        share_out(call, journal, fused_ns);
    free(call);
}
