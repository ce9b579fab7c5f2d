/* Under autocast, linear(fp32) casts and calls linear(bf16), which calls addmm, whose kernel calls
 * copy_. We look through each event that only leads to other ops, and count the first that does
 * not. */
#include "client/trace/walk.h"

#include <errno.h>
#include <string.h>

#include "client/trace/training_steps.h"
#include "common/base/text.h"

struct walk {
    struct tally *tally;
    const struct recording *recording;
    struct cycles cycles;
    bool is_too_deep;
};

/* What an event inherits from those around it. */
struct context {
    unsigned depth;
    enum phase phase;
    int64_t closure_end;          /* up to here, an optimizer's step is running the model */
    struct row_key owner;         /* of the kernels that no op further in launches */
    const struct call *attention; /* the outermost op of that class with low-precision inputs */
    bool owner_is_final;          /* it is a custom op or compiled code, and no mere scope */
};

static const struct event_name *name_of(const struct walk *walk, const struct event *event) {
    return recording_call(walk->recording, event)->name;
}

/* The first of `events`, with those that start inside it. In whole microseconds, something brief
 * can start at the very end of what encloses it. */
static struct event_span first_tree(struct event_span events) {
    const struct event *root = events.first, *next = root + 1;
    while (next != events.end && root->start <= root->end &&
           (next->start < root->end || (next->start == root->end && next->end <= root->end)))
        next++;
    return (struct event_span){root, next};
}

static struct event_span inside(struct event_span tree) {
    return (struct event_span){tree.first + 1, tree.end};
}

/* What an op calls directly. */
struct callees {
    const struct event *namesake;
    bool has_python_dispatch, has_kernel, has_more_than_casts;
};

static struct callees find_callees(const struct walk *walk, struct event_span tree) {
    struct callees callees = {0};
    const struct event_name *own = name_of(walk, tree.first);
    for (struct event_span rest = inside(tree); rest.first != rest.end;
         rest.first = first_tree(rest).end) {
        const struct event_name *name = name_of(walk, rest.first);
        if (name == own) {
            callees.namesake = rest.first;
        } else if (event_is_launch(name->kind)) {
            struct kernel_span kernels = recording_kernels_of(walk->recording, rest.first);
            callees.has_kernel |= kernels.first != kernels.end;
        } else {
            callees.has_python_dispatch |= name->kind == EVENT_PYTHON_DISPATCH;
            callees.has_more_than_casts |= strcmp(name->text, "aten::to") != 0;
        }
    }
    return callees;
}

/* Autocast and tensor subclasses call the op again. So do some kernels, as their own out= form, but
 * those allocate the result first. */
static bool leads_to_other_ops(const struct event_name *name, struct callees callees) {
    /* What is composite in one version of PyTorch can have a kernel in another. */
    if (callees.has_kernel)
        return false;
    if (name->composition == COMPOSITE || callees.has_python_dispatch)
        return true;
    return callees.namesake &&
           (name->composition == PARTLY_COMPOSITE || op_class_has_flops(name->rule.op_class) ||
            (name->rule.traits & OP_CUSTOM) ||
            (op_class_computes(name->rule.op_class) && !callees.has_more_than_casts));
}

static bool has_fp32(const struct measure *measure) {
    return measure->floating_dtypes & 1u << DTYPE_FP32;
}

static void note_autocast(struct walk *walk, const struct call *outer,
                          const struct event *namesake) {
    const struct measure *inner = &recording_call(walk->recording, namesake)->measure;
    if (op_class_has_flops(outer->name->rule.op_class) && has_fp32(&outer->measure) &&
        !has_fp32(inner) && dtype_is_low_precision(inner->dtype))
        walk->tally->autocasts[inner->dtype]++;
}

static enum phase phase_at(const struct context *context, const struct event *event) {
    bool in_closure = context->phase == PHASE_OPTIMIZER && event->start <= context->closure_end;
    return in_closure ? PHASE_FORWARD : context->phase;
}

static void take_ownership(struct context *context, const struct call *call, bool is_final) {
    if (context->owner_is_final && !is_final)
        return;
    context->owner = (struct row_key){.name = call->name->text,
                                      .op_class = call->name->rule.op_class,
                                      .dtype = call->measure.dtype};
    context->owner_is_final = is_final;
}

/* These return a bit for each class of op that they counted. */
static unsigned walk_events(struct walk *walk, struct event_span events, struct context context);

/* Activation checkpointing ends its recomputation by throwing, as soon as it has detached the last
 * tensor that it needs. A matmul that did nothing but that never reached its kernel. */
static bool was_stopped(const struct walk *walk, struct event_span tree) {
    struct event_span helpers = inside(tree);
    for (const struct event *event = helpers.first; event != helpers.end; event++)
        if (!text_ends_with(name_of(walk, event)->text, "detach"))
            return false;
    return helpers.first != helpers.end;
}

static unsigned count_op(struct walk *walk, struct event_span tree, const struct context *context) {
    const struct torch_rule *rule = &name_of(walk, tree.first)->rule;
    enum phase phase = phase_at(context, tree.first);
    if (phase == PHASE_BACKWARD && op_class_has_flops(rule->op_class) && was_stopped(walk, tree))
        return 0;
    tally_op(walk->tally, tree, phase, context->attention);
    if (rule->traits & OP_ENDS_STEP)
        cycles_saw_update(&walk->cycles, tree.first->start, phase == PHASE_BACKWARD);
    if (phase == PHASE_FORWARD && op_class_has_flops(rule->op_class))
        cycles_saw_forward(&walk->cycles, tree.first->start);
    return 1u << rule->op_class;
}

static unsigned walk_op(struct walk *walk, struct event_span tree, struct context context) {
    const struct call *call = recording_call(walk->recording, tree.first);
    const struct torch_rule *rule = &call->name->rule;
    struct callees callees = find_callees(walk, tree);
    if (leads_to_other_ops(call->name, callees)) {
        if (callees.namesake)
            note_autocast(walk, call, callees.namesake);
        if (!context.attention && rule->op_class == CLASS_ATTENTION &&
            dtype_is_low_precision(call->measure.dtype) && !(rule->traits & OP_CUSTOM))
            context.attention = call;
        take_ownership(&context, call, false);
        return walk_events(walk, inside(tree), context);
    }
    if (!(rule->traits & OP_CUSTOM))
        return count_op(walk, tree, &context);
    take_ownership(&context, call, true);
    unsigned classes = walk_events(walk, inside(tree), context);
    if (torch_custom_op_may_hide_work(rule, classes))
        tally_custom_kernel(walk->tally, call->name->text);
    return torch_custom_op_counts(rule, classes) ? classes | count_op(walk, tree, &context)
                                                 : classes;
}

static void count_launches(struct walk *walk, struct event_span events, struct context context) {
    for (const struct event *event = events.first; event != events.end; event++) {
        context.owner.phase = phase_at(&context, event);
        if (event_is_launch(name_of(walk, event)->kind))
            tally_launch(walk->tally, event, &context.owner);
    }
}

static void enter_scope(struct walk *walk, const struct event *scope, struct context *context) {
    const struct call *call = recording_call(walk->recording, scope);
    enum event_kind kind = call->name->kind;
    if (kind == EVENT_COMPILED || kind == EVENT_COMPILING) {
        walk->tally->has_compiled_code = true;
        /* A Triton kernel's event lists its tensors, both those that it reads and writes. */
        bool tells_dtype = text_starts_with(call->name->text, "triton_") &&
                           call->measure.floating_dtypes == 1u << call->measure.dtype;
        context->owner = (struct row_key){.name = COMPILED_REGION_OP,
                                          .dtype = tells_dtype ? call->measure.dtype : DTYPE_OTHER};
        context->owner_is_final = true;
    } else if (kind != EVENT_OPTIMIZER) {
        take_ownership(context, call, false);
    } else if (context->phase != PHASE_OPTIMIZER) { /* optimizers can wrap others */
        cycles_saw_update(&walk->cycles, scope->end, context->phase == PHASE_BACKWARD);
        context->phase = context->phase == PHASE_BACKWARD ? PHASE_BACKWARD : PHASE_OPTIMIZER;
        context->closure_end = cycles_last_backward(&walk->cycles, scope->end);
    }
    if (kind == EVENT_BACKWARD || kind == EVENT_BACKWARD_NODE)
        context->phase = PHASE_BACKWARD;
}

static unsigned walk_tree(struct walk *walk, struct event_span tree, struct context context) {
    enum event_kind kind = name_of(walk, tree.first)->kind;
    if (kind == EVENT_OP)
        return walk_op(walk, tree, context);
    if (!event_is_launch(kind))
        enter_scope(walk, tree.first, &context);
    if (!event_is_launch(kind) && kind != EVENT_COMPILING)
        return walk_events(walk, inside(tree), context);
    count_launches(walk, tree, context);
    return 0;
}

static unsigned walk_events(struct walk *walk, struct event_span events, struct context context) {
    unsigned classes = 0;
    bool follows_node = false;
    walk->is_too_deep |= ++context.depth > NESTING_MAX;
    while (events.first != events.end && !walk->is_too_deep) {
        struct event_span tree = first_tree(events);
        const struct event_name *name = name_of(walk, tree.first);
        struct context own = context;
        /* In the 2021 format, the engine reduces and adds up a node's gradients outside any scope.
         */
        if (follows_node && text_is_among(name->text, "aten::add aten::add_ aten::sum"))
            own.phase = PHASE_BACKWARD;
        else
            follows_node = name->kind == EVENT_BACKWARD_NODE;
        classes |= walk_tree(walk, tree, own);
        events.first = tree.end;
    }
    return classes;
}

int walk_recording(struct tally *tally, struct error *error) {
    struct walk walk = {.tally = tally, .recording = tally->recording};
    cycles_start(&walk.cycles, walk.recording);
    for (size_t i = 0; i < recording_thread_count(walk.recording); i++)
        walk_events(&walk, recording_thread(walk.recording, i), (struct context){0});
    tally_remaining_kernels(tally);
    if (walk.recording->other_device)
        tally->other_device = walk.recording->other_device;
    tally->lacks_ops |= !walk.recording->has_ops;
    int64_t steps = cycles_count_steps(&walk.cycles);
    cycles_free(&walk.cycles);
    if (walk.is_too_deep)
        return fail(error, E2BIG, "its events nest deeper than %d levels", NESTING_MAX);
    if (steps < 0)
        return fail(error, ENOMEM, "out of memory");
    tally->steps = steps > tally->steps ? steps : tally->steps;
    return 0;
}
