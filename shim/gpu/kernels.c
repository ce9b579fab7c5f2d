#include "shim/gpu/kernels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/model/notes.h"
#include "common/rules/kernel_names.h"
#include "shim/gpu/launches.h"
#include "shim/gpu/tracing.h"
#include "shim/libraries.h"
#include "shim/recorder.h"
#include "shim/spread.h"

enum { INDEX_SLOTS = 4 * JOURNAL_KERNELS, INDEX_LIMIT = INDEX_SLOTS / 4 * 3 };

/* Longer than any kernel: such a record's times are not nanoseconds, or not times. */
static const uint64_t LONGEST_NS = UINT64_C(24) * 3600 * 1000 * 1000 * 1000;

/* Names are told apart by their content: modules are unloaded, and addresses come back. */
struct slot {
    uint64_t hash;                 /* of the name and the op row; 0 if vacant */
    struct journal_kernel *kernel; /* NULL if the journal had no room */
};

static struct {
    struct journal *journal;
    struct slot *index;
    size_t index_used;
    struct kernel_counts counts;
    int graph_row; /* negative until a graph has run */
    bool has_unknown_graph;
    char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
} kernels = {.graph_row = -1};

int kernels_create(struct journal *journal) {
    const char *runtime = library_matching("/libstdc++.so");
    if (runtime)
        library_bind((void *)&kernels.demangle, library_symbol(runtime, "__cxa_demangle"));
    kernels.journal = journal;
    kernels.index = calloc(INDEX_SLOTS, sizeof *kernels.index);
    return kernels.index ? 0 : -ENOMEM;
}

void kernels_restart(void) {
    memset(kernels.index, 0, INDEX_SLOTS * sizeof *kernels.index);
    kernels.index_used = 0;
    kernels.has_unknown_graph = false;
}

struct kernel_counts kernels_count(void) {
    return kernels.counts;
}

/* Demangled, a name reads as it does in a trace. The longest names defeat the demangler. */
static struct journal_kernel *describe(const char *mangled, uint32_t op_row) {
    char *demangled = kernels.demangle && strncmp(mangled, "_Z", 2) == 0
                          ? kernels.demangle(mangled, NULL, NULL, NULL)
                          : NULL;
    const char *name = demangled ? demangled : mangled;
    struct kernel_traits traits = kernel_classify(name);
    char stored[KERNEL_NAME_MAX + 1];
    kernel_name_for_storage(stored, name);
    free(demangled);

    struct row op = {0};
    if (op_row != JOURNAL_NO_OP)
        journal_read_row(kernels.journal, op_row, &op);
    struct kernel_labels labels = kernel_settle(traits, op.key.op_class, op.key.dtype);
    const struct journal_kernel facts = {.op_row = op_row,
                                         .op_class = labels.op_class,
                                         .kernel_dtype = labels.kernel_dtype,
                                         .tensor_core = traits.tensor_core};
    return journal_kernel(kernels.journal, &facts, stored, traits.family);
}

static struct journal_kernel *find_kernel(const char *name, uint32_t op_row) {
    uint64_t hash = id_hash(ID_HASH_START + op_row * SPREAD, name) | 1;
    size_t i = (hash >> 32) % INDEX_SLOTS;
    while (kernels.index[i].hash && kernels.index[i].hash != hash)
        i = (i + 1) % INDEX_SLOTS;
    if (!kernels.index[i].hash && kernels.index_used < INDEX_LIMIT) {
        kernels.index[i] = (struct slot){hash, describe(name, op_row)};
        kernels.index_used++;
    }
    return kernels.index[i].kernel;
}

/* A replay runs no ops, so its kernels go under a name of their own. */
static uint32_t graph_row(void) {
    static const struct row_key graph = {.name = KERNEL_GRAPH_OP, .context = "", .device = "cuda"};
    if (!kernels.has_unknown_graph && tracing_saw_unknown_graph()) {
        kernels.has_unknown_graph = true;
        recorder_note(NOTE_BLIND_PREFIX BLIND_CUDA_GRAPH,
                      "CUDA graphs were launched by other code than PyTorch's: their kernels are "
                      "timed, but their ops are not counted");
    }
    if (kernels.graph_row < 0)
        kernels.graph_row = recorder_find_row(&graph);
    return kernels.graph_row < 0 ? JOURNAL_NO_OP : (uint32_t)kernels.graph_row;
}

void kernels_add(const struct cupti_kernel *record) {
    struct journal *journal = kernels.journal;
    uint32_t op_row = JOURNAL_NO_OP;
    if (record->graph_id)
        op_row = graph_row();
    kernels.counts.records++;
    kernels.counts.matched +=
        record->graph_id || launches_take(record->correlation_id, &op_row) == 0;
    if (op_row == TRACING_OWN_ROW)
        return;

    struct journal_kernel *kernel =
        find_kernel(record->name && *record->name ? record->name : "(no name)", op_row);
    if (!kernel) {
        journal_add(journal, &journal->header->dropped_kernels, 1);
        return;
    }
    /* A forced flush returns kernels that have not ended. */
    if (record->start_ns && record->end_ns >= record->start_ns &&
        record->end_ns - record->start_ns < LONGEST_NS)
        journal_add(journal, &kernel->time_ns, record->end_ns - record->start_ns);
    else
        journal_add(journal, &journal->header->untimed_kernels, 1);
    journal_add(journal, &kernel->kernels, 1);
}
