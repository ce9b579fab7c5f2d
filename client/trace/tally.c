#include "client/trace/tally.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/model/notes.h"

enum { CUSTOM_OPS_NAMED = 8 };

static const struct row_key no_op = {0};

static void count_kernels(struct tally *tally, struct kernel_span kernels,
                          const struct row_key *op) {
    for (struct kernel *kernel = kernels.first; kernel != kernels.end; kernel++) {
        if (!kernel->is_counted)
            draft_gpu_add(&tally->draft.gpu, op, kernel->name->text, kernel->name->traits,
                          kernel->time_ns);
        kernel->is_counted = true;
    }
}

void tally_launch(struct tally *tally, const struct event *launch, const struct row_key *op) {
    const struct row_key graph = {.name = KERNEL_GRAPH_OP, .phase = op->phase};
    bool is_graph = recording_call(tally->recording, launch)->name->kind == EVENT_GRAPH_LAUNCH;
    tally->has_graphs |= is_graph;
    struct kernel_span kernels = recording_kernels_of(tally->recording, launch);
    tally->has_graph_kernels |= is_graph && kernels.first != kernels.end;
    /* A launch through the runtime can show as the driver's too, with the same id. */
    if (kernels.first != kernels.end && !kernels.first->is_counted)
        count_kernels(tally, kernels, is_graph ? &graph : op);
}

void tally_remaining_kernels(struct tally *tally) {
    struct kernel_span kernels = recording_kernels(tally->recording);
    /* Some profilers do not link a graph's kernels to its launch. */
    for (const struct kernel *kernel = kernels.first; kernel != kernels.end; kernel++)
        tally->has_graph_kernels |= !kernel->is_counted;
    count_kernels(tally, kernels, &no_op);
}

/* What an op's helpers and kernels tell about it. */
struct evidence {
    bool used_gpu;
    const struct kernel *last_kernels; /* the runtime's launch and the driver's have the same */
    enum dtype dtype;                  /* of the first that has one */
    double kernel_ns;                  /* of those that no op inside it has claimed */
    const struct measure *cast;        /* the first helper that converts */
};

static void consult_launch(const struct recording *recording, const struct event *launch,
                           struct evidence *evidence) {
    struct kernel_span kernels = recording_kernels_of(recording, launch);
    evidence->used_gpu |= kernels.first != kernels.end ||
                          recording_call(recording, launch)->name->kind != EVENT_RUNTIME_CALL;
    if (kernels.first == kernels.end || kernels.first == evidence->last_kernels)
        return;
    evidence->last_kernels = kernels.first;
    for (const struct kernel *kernel = kernels.first; kernel != kernels.end; kernel++)
        evidence->kernel_ns +=
            kernel->is_counted || kernel->time_ns < 0 ? 0 : (double)kernel->time_ns;
    if (evidence->dtype != DTYPE_OTHER)
        return;
    enum dtype dtype = kernels.first->name->traits.dtype;
    if (dtype_is_floating(dtype))
        evidence->dtype = dtype == DTYPE_TF32 ? DTYPE_FP32 : dtype;
}

static struct evidence gather_evidence(const struct recording *recording,
                                       struct event_span events) {
    struct evidence evidence = {.dtype = DTYPE_OTHER};
    for (const struct event *event = events.first + 1; event != events.end; event++) {
        const struct call *call = recording_call(recording, event);
        if (event_is_launch(call->name->kind))
            consult_launch(recording, event, &evidence);
        /* What an op allocates may be scratch space of any dtype. */
        else if (evidence.dtype == DTYPE_OTHER && !(call->name->rule.traits & OP_MAKES_FLOATS))
            evidence.dtype = call->measure.dtype;
        if (!evidence.cast && call->measure.is_cast)
            evidence.cast = &call->measure;
    }
    return evidence;
}

/* A trace does not record where tensors are. */
static const char *device_of(const struct recording *recording, enum op_class op_class,
                             bool used_gpu) {
    if (used_gpu)
        return "cuda";
    if (recording->other_device)
        return "unknown";
    if (!recording->has_gpu_events)
        return recording->lists_gpus ? "unknown" : "cpu";
    bool may_need_no_kernel =
        op_class == CLASS_VIEW || op_class == CLASS_MEMORY || op_class == CLASS_COMM;
    return may_need_no_kernel ? "unknown" : "cpu";
}

static double bytes_of(const struct measure *measure, enum dtype dtype) {
    static const uint8_t sizes[DTYPE_COUNT] = {[DTYPE_FP64] = 8, [DTYPE_FP32] = 4, [DTYPE_BF16] = 2,
                                               [DTYPE_FP16] = 2, [DTYPE_FP8] = 1,  [DTYPE_FP4] = 1};
    if (measure->list_elements == 0)
        return measure->bytes;
    return sizes[dtype] ? measure->bytes + measure->list_elements * sizes[dtype] : NAN;
}

/* Where there is a GPU, what seems to run on the CPU may only be waiting for it. */
static double time_of(const struct recording *recording, struct event_span events,
                      const struct row_key *key, const struct evidence *evidence) {
    if (recording->has_gpu_events)
        return evidence->kernel_ns;
    const bool is_own = strcmp(key->device, "cpu") == 0 && key->op_class != CLASS_COMM;
    return is_own ? (double)events.first->end - (double)events.first->start : 0;
}

static void count_cast(struct tally *tally, const struct measure *cast) {
    const struct row_key key = {
        .kind = ROW_CAST, .dtype = cast->cast_from, .to_dtype = cast->cast_to};
    draft_add(&tally->draft, tally->rank, &key,
              (struct draft_amounts){1, NAN, cast->cast_bytes, 0});
}

void tally_op(struct tally *tally, struct event_span events, enum phase phase,
              const struct call *attention) {
    const struct recording *recording = tally->recording;
    const struct call *call = recording_call(recording, events.first);
    const struct measure *measure = &call->measure;
    struct evidence evidence = gather_evidence(recording, events);
    const struct row_key key = {
        .name = call->name->text,
        .device = device_of(recording, call->name->rule.op_class, evidence.used_gpu),
        .kind = ROW_OP,
        .op_class = call->name->rule.op_class,
        .dtype = measure->dtype_is_inside ? evidence.dtype : measure->dtype,
        .phase = phase,
    };
    const double time_ns = time_of(recording, events, &key, &evidence);
    draft_add(&tally->draft, tally->rank, &key,
              (struct draft_amounts){1, measure->flops, bytes_of(measure, key.dtype), time_ns});
    suspects_add(&tally->suspects, &key, call, attention, time_ns);
    tally->lacks_shapes |= !measure->is_recorded && !(call->name->rule.traits & OP_CUSTOM);
    if (measure->is_cast)
        count_cast(tally, measure);
    else if (measure->target_is_inside && evidence.cast)
        count_cast(tally, evidence.cast);
    for (const struct event *event = events.first + 1; event != events.end; event++)
        if (event_is_launch(recording_call(recording, event)->name->kind))
            tally_launch(tally, event, &key);
}

void tally_custom_kernel(struct tally *tally, const char *op) {
    if (tally->custom_ops_named == CUSTOM_OPS_NAMED)
        return;
    char detail[ROW_NAME_MAX + 100];
    snprintf(detail, sizeof detail,
             "the FLOPs of any kernel that %s runs by itself are not counted", op);
    tally->custom_ops_named += draft_add_blind_spot(&tally->draft, BLIND_CUSTOM_OP, detail);
}
