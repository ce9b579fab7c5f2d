#include "shim/compiled/graphs.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/model/cause_detail.h"
#include "common/rules/kernel_names.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/compiled/graph_times.h"
#include "shim/compiled/op_kinds.h"
#include "shim/compiled/owners.h"
#include "shim/gpu/gpu.h"
#include "shim/graphs/captures.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/shim.h"
#include "shim/sites/autograd_nodes.h"
#include "shim/sites/samples.h"
#include "shim/sites/sites.h"
#include "shim/steps.h"
#include "shim/torch/blank_tensors.h"
#include "shim/torch/frozen_weights.h"
#include "shim/torch/observer.h"
#include "shim/torch/phase.h"

enum { NAMED_GRAPHS_MAX = 1024 };

/* What the helper's Python and the scopes around a call cost. They cannot be timed, and do not grow
 * with the graph as the timed part does. From the benchmark. */
enum { UNTIMED_CALL_NS = 10000 };

struct counted_kind {
    struct op_kind kind;
    uint64_t count; /* in one call */
};

/* The work of one op of a kind, added up over calls. */
struct owed_work {
    double flops, bytes;
};

/* What the sites are owed for one owner's calls. */
struct debt {
    uint64_t calls, recent_calls; /* the second were at the present sizes, and are not in `kinds` */
    struct owed_work *kinds;
};

/* A graph's calls in the forward pass, or those in the backward pass. A forward graph runs there
 * too if it is checkpointed. */
struct pass {
    struct tape tape; /* its rows, for one call */
    bool is_taped;    /* at the present sizes */
    uint64_t calls, owed_calls;
    struct buffer debts; /* struct debt, by owner */
};

struct graph {
    const char *name;
    unsigned traits, classes; /* the second has a bit for each class among its ops */
    struct graph *forward, *next, **link;
    struct buffer kinds; /* struct counted_kind */
    struct buffer ops;   /* struct graph_op */
    struct buffer sizes; /* at which the kinds were measured */
    size_t size_count;
    bool is_measured, is_on_cuda, is_off_cpu;
    enum weight_history weights; /* that it casts and that need no gradient */
    struct owners owners;
    struct pass passes[2];
};

/* The GIL guards all this too. The lock is for the exit, which may come without it. */
static struct {
    pthread_mutex_t lock;
    struct graph *first;
    unsigned created;
} graphs = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t kind_count(const struct graph *graph) {
    return graph->kinds.size / sizeof(struct counted_kind);
}

static struct counted_kind *kind_of(const struct graph *graph, const struct graph_op *op) {
    return (struct counted_kind *)graph->kinds.data + op->kind;
}

static struct row_key in_pass(struct row_key key, bool is_backward) {
    key.phase = is_backward ? PHASE_BACKWARD : key.phase;
    return key;
}

static struct cause cause_of_weight_cast(const struct graph *graph, struct cause recast) {
    if (graph->weights == WEIGHT_IS_FROZEN)
        return recast;
    recast.reason = REASON_POLICY;
    recast.detail = (recast.detail & DETAIL_DTYPE_BITS) | DETAIL_HAS_THAWED;
    return graph->weights == WEIGHT_CHANGES ? recast : cause_without_blame(REASON_POLICY);
}

/* On a GPU, inductor may itself mend the size that a traced product was blamed for. */
static bool was_padded(const struct graph *graph, const struct graph_op *op) {
    return op->place->cause.reason == REASON_UNALIGNED &&
           !op_kind_multiplies_along(&kind_of(graph, op)->kind, op->place->cause.detail);
}

/* The compiler traces the backward pass under the autocast that was on around the whole call. */
static struct cause cause_of(const struct graph *graph, const struct graph_op *op,
                             const struct row_key *key) {
    if (!op->place || was_padded(graph, op))
        return cause_following(key, NULL);
    struct cause traced = op->place->cause;
    if (op->role == ROLE_AS_TRACED)
        return traced.reason == REASON_RECAST ? cause_of_weight_cast(graph, traced) : traced;
    if (op->role != ROLE_GRADIENT || traced.reason != REASON_AUTOCAST_DISABLED ||
        !op_class_has_flops(key->op_class) || !dtype_is_low_precision(key->dtype))
        return cause_following(key, &traced);
    traced.reason = REASON_BACKWARD_LOWERED;
    return traced;
}

/* The lock of the samples is held. */
static uint32_t find_site(const struct graph *graph, const struct graph_op *op, unsigned owner,
                          bool is_backward) {
    const struct op_kind *kind = &kind_of(graph, op)->kind;
    const struct row_key key = in_pass(kind->key, is_backward);
    struct cause cause = cause_of(graph, op, &key);
    const struct owners *owners = &(graph->forward ? graph->forward : graph)->owners;
    char module[SITE_MODULE_MAX + 1] = "", blamed[SITE_MODULE_MAX + 1] = "";
    if (op->place)
        owners_move(owners, owner, op->place->module, module);
    if (*cause.op)
        owners_move(owners, owner, cause.location.module, blamed);
    cause.location.module = blamed;
    return sites_find(&key, module, &cause, &(bool){0});
}

static void weigh_debts(const struct graph *graph, struct pass *pass) {
    BUFFER_EACH(struct debt, debt, pass->debts) {
        if (!debt->recent_calls)
            continue;
        struct owed_work *owed = debt->kinds;
        BUFFER_EACH(struct counted_kind, each, graph->kinds) {
            owed->flops += (double)each->kind.work.flops * (double)debt->recent_calls;
            owed++->bytes += (double)each->kind.work.bytes * (double)debt->recent_calls;
        }
        debt->recent_calls = 0;
    }
}

static void pay_debts(const struct graph *graph, struct pass *pass) {
    if (!pass->owed_calls || !samples_lock())
        return;
    weigh_debts(graph, pass);
    BUFFER_EACH(struct debt, debt, pass->debts) {
        if (!debt->calls)
            continue;
        const unsigned owner = (unsigned)(debt - (struct debt *)pass->debts.data);
        BUFFER_EACH(struct graph_op, op, graph->ops) {
            const struct owed_work *work = &debt->kinds[op->kind];
            const double count = (double)op->count;
            sites_add_known(find_site(graph, op, owner, pass != graph->passes),
                            (struct sampled){debt->calls * (uint64_t)op->count, work->flops * count,
                                             work->bytes * count});
        }
        memset(debt->kinds, 0, kind_count(graph) * sizeof *debt->kinds);
        debt->calls = 0;
    }
    pass->owed_calls = 0;
    samples_unlock();
}

static void owe_call(const struct graph *graph, struct pass *pass, unsigned owner) {
    while (!pass->debts.failed && pass->debts.size <= owner * sizeof(struct debt))
        buffer_append(&pass->debts, &(struct debt){0}, sizeof(struct debt));
    struct debt *debt = pass->debts.failed ? NULL : (struct debt *)pass->debts.data + owner;
    if (debt && !debt->kinds)
        debt->kinds = calloc(kind_count(graph) + 1, sizeof *debt->kinds);
    if (!debt || !debt->kinds)
        return;
    debt->recent_calls++;
    debt->calls++;
    if (++pass->owed_calls > ++pass->calls / SITES_LAG_ONE_IN)
        pay_debts(graph, pass);
}

static struct row_key own_key(const struct graph *graph, bool is_backward) {
    const struct row_key key = {graph->name, "", graph->is_on_cuda ? "cuda" : "", ROW_GRAPH,
                                .phase = graph->traits & GRAPH_UPDATES ? PHASE_OPTIMIZER : 0};
    return in_pass(key, is_backward);
}

static struct work own_work(const struct graph *graph) {
    struct work work = {.unknown = UNKNOWN_BYTES};
    BUFFER_EACH(struct counted_kind, each, graph->kinds)
        work.flops += each->kind.work.flops * each->count;
    return work;
}

static void tape_calls(struct pass *pass, int row, uint64_t calls, struct work each) {
    each.flops *= calls;
    each.bytes *= calls;
    if (row < 0)
        recorder_drop();
    else
        tape_add_calls(&pass->tape.rows, (uint32_t)row, calls, &each);
}

static void write_tape(const struct graph *graph, struct pass *pass) {
    bool is_backward = pass != graph->passes;
    tape_free(&pass->tape);
    pass->tape = (struct tape){0};
    BUFFER_EACH(struct counted_kind, each, graph->kinds) {
        const struct op_kind *kind = &each->kind;
        const struct row_key key = in_pass(kind->key, is_backward),
                             cast = in_pass(kind->cast.key, is_backward);
        tape_calls(pass, shim_op_starts(FRAMEWORK_TORCH, &key), each->count, kind->work);
        if (kind->cast.calls)
            tape_calls(pass, recorder_find_row(&cast), each->count, kind->cast.work);
    }
    const struct row_key key = own_key(graph, is_backward);
    tape_calls(pass, recorder_find_row(&key), 1, own_work(graph));
    tape_close(&pass->tape);
    pass->is_taped = true;
}

/* Whether a CUDA graph captures an op depends on its device and its thread's stream. */
static void count_one_by_one(const struct graph *graph, unsigned owner, bool is_backward) {
    bool has_sites = samples_lock();
    BUFFER_EACH(struct graph_op, op, graph->ops) {
        const struct op_kind *kind = &kind_of(graph, op)->kind;
        const struct row_key key = in_pass(kind->key, is_backward),
                             cast = in_pass(kind->cast.key, is_backward);
        uint32_t site = has_sites ? find_site(graph, op, owner, is_backward) : 0;
        for (int64_t i = 0; i < op->count; i++) {
            recorder_count(&key, &kind->work);
            if (kind->cast.calls)
                recorder_count(&cast, &kind->cast.work);
            sites_add(site, SAMPLE_ONE_OFF, &kind->work);
        }
    }
    if (has_sites)
        samples_unlock();
    const struct row_key key = own_key(graph, is_backward);
    const struct work work = own_work(graph);
    recorder_count(&key, &work);
}

static void measure(struct graph *graph, const int64_t *sizes) {
    size_t length = graph->size_count * sizeof *sizes;
    if (graph->is_measured && memcmp(buffer_text(&graph->sizes), sizes, length) == 0)
        return;
    for (struct pass *pass = graph->passes; pass < graph->passes + 2; pass++) {
        weigh_debts(graph, pass);
        pass->is_taped = false;
    }
    BUFFER_EACH(struct counted_kind, each, graph->kinds)
        op_kind_measure(&each->kind, sizes);
    buffer_clear(&graph->sizes);
    buffer_append(&graph->sizes, sizes, length);
    graph->is_measured = !graph->sizes.failed;
}

/* Returns whether the call is timed. */
static bool count_call(struct graph *graph) {
    bool is_backward = phase_check_backward() || graph->forward;
    if (!is_backward && !(graph->traits & GRAPH_UPDATES))
        steps_saw_forward();
    unsigned owner = graph->forward ? owners_of_backward(&graph->forward->owners)
                                    : owners_of_forward(&graph->owners);
    struct journal *journal = recorder_journal();
    if (captures_are_open()) {
        count_one_by_one(graph, owner, is_backward);
    } else if (journal) {
        struct pass *pass = &graph->passes[is_backward];
        if (!pass->is_taped)
            write_tape(graph, pass);
        budget_add_replay(journal, &pass->tape);
        owe_call(graph, pass, owner);
        return !graph->is_off_cpu && graph_times_start(graph, &pass->tape);
    }
    return false;
}

int graph_enter(struct graph *graph, const int64_t *sizes) {
    static const struct row_key kernels_key = {KERNEL_COMPILED_OP, "", .device = "cuda"};
    int saved_errno = errno;
    const uint64_t started = meter_now();
    bool shows_ops = graph->traits & GRAPH_HAS_OPAQUE_OPS;
    if (observer_admits_graph(graph->classes)) {
        pthread_mutex_lock(&graphs.lock);
        measure(graph, sizes);
        shows_ops |= count_call(graph);
        pthread_mutex_unlock(&graphs.lock);
    }
    gpu_set_op(graph->is_on_cuda ? &kernels_key : NULL);
    if (sampling_is_on())
        blanks_forget_all(); /* the graph may fill them */
    meter_add_span(started, 1);
    meter_add_ns(UNTIMED_CALL_NS);
    errno = saved_errno;
    return observer_set_view(shows_ops ? VIEW_OPAQUE_OPS : VIEW_NOTHING);
}

bool graph_leave(const struct graph *graph, int outer_view) {
    const int saved_errno = errno;
    graph_times_stop(graph);
    errno = saved_errno;
    observer_set_view(outer_view);
    gpu_set_row(-1);
    if (graph->traits & GRAPH_UPDATES)
        phase_saw_compiled_update();
    return sampling_is_on() && !graph->forward;
}

void graph_saw_weight(struct graph *graph, const void *tensor_impl, bool has_changed) {
    uintptr_t storage = abi_storage(abi_tensor_in(tensor_impl));
    if (has_changed)
        weights_saw_change(storage);
    enum weight_history history = weights_saw_cast(storage, sampling_steps());
    graph->weights = history > graph->weights ? history : graph->weights;
}

struct graph *graph_create(const char *name, struct graph *forward, unsigned traits) {
    struct graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return NULL;
    graph->name = graphs.created++ < NAMED_GRAPHS_MAX ? texts_keep(name) : "(others)";
    graph->forward = forward;
    graph->traits = traits;
    pthread_mutex_lock(&graphs.lock);
    graph->next = graphs.first;
    if (graph->next)
        graph->next->link = &graph->next;
    *(graph->link = &graphs.first) = graph;
    pthread_mutex_unlock(&graphs.lock);
    return graph;
}

int graph_add_kind(struct graph *graph, const char *op, const char *device, bool is_update,
                   const int64_t *words, size_t word_count) {
    struct counted_kind added = {
        .kind = {torch_rule_for(op), .key = {texts_keep(op), .device = texts_keep(device),
                                             .phase = is_update ? PHASE_OPTIMIZER : 0}}};
    graph->classes |= 1u << added.kind.rule.op_class;
    graph->is_on_cuda |= strcmp(device, "cuda") == 0;
    graph->is_off_cpu |= strcmp(device, "cpu") != 0;
    buffer_append(&added.kind.words, words, word_count * sizeof *words);
    buffer_append(&graph->kinds, &added, sizeof added);
    return graph->kinds.failed || added.kind.words.failed ? -ENOMEM : 0;
}

int graph_add_ops(struct graph *graph, const struct graph_op *ops, size_t count,
                  size_t size_count) {
    graph->size_count = size_count;
    buffer_append(&graph->ops, ops, count * sizeof *ops);
    for (size_t i = 0; i < count; i++)
        kind_of(graph, &ops[i])->count += (uint64_t)ops[i].count;
    return graph->ops.failed ? -ENOMEM : 0;
}

void graph_destroy(struct graph *graph) {
    KEEP_ERRNO;
    pthread_mutex_lock(&graphs.lock);
    pay_debts(graph, &graph->passes[0]);
    pay_debts(graph, &graph->passes[1]);
    *graph->link = graph->next;
    if (graph->next)
        graph->next->link = graph->link;
    pthread_mutex_unlock(&graphs.lock);
    for (struct pass *pass = graph->passes; pass < graph->passes + 2; pass++) {
        BUFFER_EACH(struct debt, debt, pass->debts)
            free(debt->kinds);
        buffer_free(&pass->debts);
        tape_free(&pass->tape);
    }
    BUFFER_EACH(struct counted_kind, each, graph->kinds)
        buffer_free(&each->kind.words);
    buffer_free(&graph->kinds);
    buffer_free(&graph->ops);
    buffer_free(&graph->sizes);
    owners_free(&graph->owners);
    free(graph);
}

/* exit may be called from a signal handler that interrupted the holder of the lock. */
void graphs_finish(void) {
    if (!recorder_own_journal() || pthread_mutex_trylock(&graphs.lock))
        return;
    for (struct graph *graph = graphs.first; graph; graph = graph->next) {
        pay_debts(graph, &graph->passes[0]);
        pay_debts(graph, &graph->passes[1]);
    }
    pthread_mutex_unlock(&graphs.lock);
}

void graphs_restart(void) {
    pthread_mutex_lock(&graphs.lock);
    for (struct graph *graph = graphs.first; graph; graph = graph->next)
        for (struct pass *pass = graph->passes; pass < graph->passes + 2; pass++) {
            pass->is_taped = false;
            pass->calls = 0;
        }
    pthread_mutex_unlock(&graphs.lock);
}

/* Nothing is freed: unless Python forked, another thread may have been half way through it. */
static void after_fork_in_child(void) {
    graphs.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (struct graph *graph = graphs.first; graph; graph = graph->next)
        graph->passes[0] = graph->passes[1] = (struct pass){0};
}

int graphs_prepare(void) {
    return -pthread_atfork(NULL, NULL, after_fork_in_child);
}
