#include "shim/torch/running_nodes.h"

#include "common/base/text.h"
#include "shim/attributes.h"

enum { DEPTH_MAX = 4 };

static THREAD_LOCAL struct {
    struct running_node now;
    uint64_t outer_custom[DEPTH_MAX];
    unsigned depth;
    uint64_t first_cast, last_cast; /* the latest unbroken row of casts' nodes */
} thread;

/* Each thread numbers its own nodes. */
static uint64_t node_key(uint64_t thread_number, uint64_t sequence_number) {
    return (thread_number << 48) + sequence_number + 1;
}

uint64_t next_node_key(void) {
    return abi.knows_nodes ? node_key(abi.thread_number(), abi.next_node_number()) : 0;
}

uint64_t last_node_key(void) {
    uint64_t last = next_node_key() - 1;
    return last == thread.last_cast ? thread.first_cast - 1 : last;
}

void skip_node_of_cast(uint64_t key) {
    thread.first_cast = key == thread.last_cast + 1 ? thread.first_cast : key;
    thread.last_cast = key;
}

struct running_node running_node(void) {
    return thread.now;
}

/* PyTorch's own nodes end in a digit, or have a namespace. Compiled code has no lines to blame. */
bool node_is_custom(const char *name) {
    return text_ends_with(name, "Backward") && !strstr(name, "::") &&
           !text_ends_with(name, "CompiledFunctionBackward");
}

OBJECT_HOOK(on_node_start, object_place result, const struct torch_record *record) {
    if (thread.depth < DEPTH_MAX)
        thread.outer_custom[thread.depth] = thread.now.custom;
    thread.depth++;
    int64_t number = abi_node_number(record);
    /* What adds up a weight's gradient has no number, and stays with the node before it. */
    if (number >= 0 && number != INT64_MAX)
        thread.now.latest = node_key(abi_node_thread(record), (uint64_t)number);
    thread.now.custom = node_is_custom(abi.record_name(record)) ? thread.now.latest : 0;
    return abi_no_context(result);
}

void on_node_end(const struct torch_record *record, void *context) {
    (void)record, (void)context;
    thread.depth -= thread.depth > 0;
    thread.now.custom = thread.depth < DEPTH_MAX ? thread.outer_custom[thread.depth] : 0;
}
