#include "shim/torch/cuda_graphs.h"

#include <errno.h>
#include <pthread.h>

#include "shim/budget/budget.h"
#include "shim/elf_imports.h"
#include "shim/gpu/gpu.h"
#include "shim/graphs/captures.h"
#include "shim/graphs/replays.h"
#include "shim/libraries.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/torch/abi.h"

/* The bindings keep these hooks as pointers to members, in which an odd address means a virtual. */
#define AS_MEMBER __attribute__((aligned(16)))

#define KEEPING_ERRNO(statement)                                                                   \
    do {                                                                                           \
        KEEP_ERRNO;                                                                                \
        statement;                                                                                 \
    } while (0)

static struct {
    int (*begin_capture)(void *stream, int mode);
    int (*begin_branch)(void *stream, void *graph, void *after, void *edges, size_t count,
                        int mode);
    int (*end_capture)(void *stream, void **graph);
    /* CUDA 11's has five parameters, and later ones have three. */
    int (*instantiate)(void **instance, void *graph, uintptr_t a, uintptr_t b, uintptr_t c);
    int (*instantiate_with_flags)(void **instance, void *graph, uint64_t flags);
    int (*launch)(void *instance, void *stream);
    int (*destroy)(void *graph), (*destroy_instance)(void *instance);

    struct torch_stream (*current_stream)(int8_t device);
    void *(*raw_graph)(void *self), *(*raw_instance)(void *self);
    void (*replay)(void *self);
} real;

/* With a device named, PyTorch only reads a variable of the thread's. */
static struct queue find_queue(int device) {
    return (struct queue){real.current_stream((int8_t)device).id, abi.backward_pass_id() >= 0};
}

/* Each op of a capture stands for many, so none may be left out or go unexplained. */
static void begin_capture(struct capture_start start) {
    if (captures_begin(start))
        return;
    sampling_keep_on();
    if (!budget_cut_at_capture())
        captures_take_flaw("--budget left out a part of its capture");
}

static int on_begin_capture(void *stream, int mode) {
    int device = (uint8_t)real.current_stream(-1).device_index;
    int error = real.begin_capture(stream, mode);
    if (!error)
        KEEPING_ERRNO(begin_capture((struct capture_start){stream, device, find_queue}));
    return error;
}

static int on_begin_branch(void *stream, void *graph, void *after, void *edges, size_t count,
                           int mode) {
    captures_take_flaw("it has a branch or a loop, whose ops count once for each replay");
    return real.begin_branch(stream, graph, after, edges, count, mode);
}

static void end_capture(void *stream, void *graph) {
    struct tape tape;
    if (captures_end(stream, &tape))
        return;
    budget_cut_at_capture();
    if (graph)
        replays_add(graph, &tape);
    else
        tape_free(&tape);
}

/* A branch ends without asking for its graph. */
static int on_end_capture(void *stream, void **graph) {
    int error = real.end_capture(stream, graph);
    KEEPING_ERRNO(end_capture(stream, error || !graph ? NULL : *graph));
    return error;
}

static int add_instance(int error, void **instance, void *graph) {
    if (!error)
        KEEPING_ERRNO(replays_add_instance(*instance, graph));
    return error;
}

static int on_instantiate(void **instance, void *graph, uintptr_t a, uintptr_t b, uintptr_t c) {
    return add_instance(real.instantiate(instance, graph, a, b, c), instance, graph);
}

static int on_instantiate_with_flags(void **instance, void *graph, uint64_t flags) {
    return add_instance(real.instantiate_with_flags(instance, graph, flags), instance, graph);
}

static int on_launch(void *instance, void *stream) {
    gpu_set_counted_replay(true);
    int error = real.launch(instance, stream);
    gpu_set_counted_replay(false);
    if (!error && !captures_take_flaw("it launches another graph"))
        KEEPING_ERRNO(replays_count(instance));
    return error;
}

/* Afterwards, another thread's new graph could have the address. */
static int on_destroy(void *graph) {
    KEEPING_ERRNO(replays_remove(graph));
    return real.destroy(graph);
}

static int on_destroy_instance(void *instance) {
    KEEPING_ERRNO(replays_remove(instance));
    return real.destroy_instance(instance);
}

static void *hand_out(void *handle) {
    replays_hand_out(handle);
    return handle;
}

static AS_MEMBER void *on_raw_graph(void *self) {
    return hand_out(real.raw_graph(self));
}

static AS_MEMBER void *on_raw_instance(void *self) {
    return hand_out(real.raw_instance(self));
}

static AS_MEMBER void on_unseen_replay(void *self) {
    real.replay(self);
    KEEPING_ERRNO(replays_miss("ampprof cannot follow the graphs of this build of PyTorch"));
}

static void after_fork_in_child(void) {
    captures_forget();
    replays_forget();
}

static int wrap_runtime_calls(void) {
    /* The launch comes first. If the rest then fails, replays are at least noticed. */
    static struct redirect launch[] = {
        {WRAP("cudaGraphLaunch", on_launch, real.launch)},
        {0},
    };
    static struct redirect others[] = {
        {WRAP("cudaStreamBeginCapture", on_begin_capture, real.begin_capture)},
        {WRAP("cudaStreamBeginCaptureToGraph", on_begin_branch, real.begin_branch)},
        {WRAP("cudaStreamEndCapture", on_end_capture, real.end_capture)},
        {WRAP("cudaGraphInstantiate", on_instantiate, real.instantiate)},
        {WRAP("cudaGraphInstantiateWithFlags", on_instantiate_with_flags,
              real.instantiate_with_flags)},
        {WRAP("cudaGraphDestroy", on_destroy, real.destroy)},
        {WRAP("cudaGraphExecDestroy", on_destroy_instance, real.destroy_instance)},
        {0},
    };
    const char *library = library_matching(ABI_CUDA_FILE);
    if (!library ||
        !library_bind((void *)&real.current_stream,
                      library_symbol(library, ABI_CURRENT_STREAM_SYMBOL)) ||
        imports_redirect(library, library, launch) || !real.launch)
        return -ENOSYS;
    return imports_redirect(library, library, others);
}

void cuda_graphs_watch(const char *library) {
    static struct redirect handles[] = {
        {WRAP(ABI_GRAPH_METHOD("14raw_cuda_graph"), on_raw_graph, real.raw_graph)},
        {WRAP(ABI_GRAPH_METHOD("19raw_cuda_graph_exec"), on_raw_instance, real.raw_instance)},
        {0},
    };
    static struct redirect replay[] = {
        {WRAP(ABI_GRAPH_METHOD("6replay"), on_unseen_replay, real.replay)},
        {0},
    };
    bool is_followed =
        pthread_atfork(NULL, NULL, after_fork_in_child) == 0 && wrap_runtime_calls() == 0;
    imports_redirect(library, library, is_followed ? handles : replay);
}
