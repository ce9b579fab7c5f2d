/* Each wide result of an eager op remembers where its width came from, so that the ops after it
 * blame that place and not themselves. */
#include "shim/paddle/reasons.h"

#include <string.h>

#include "common/model/cause_detail.h"
#include "shim/paddle/decorators.h"
#include "shim/paddle/script.h"
#include "shim/sites/address_table.h"
#include "shim/sites/causes.h"
#include "shim/sites/sites.h"

struct origin {
    struct cause cause;
    bool spreads;    /* the ops that take this result have the same cause */
    bool was_narrow; /* Paddle cast it up for the op that takes it */
};

static struct address_table origins = {.value_size = sizeof(struct origin), .limit = 1 << 19};

struct call {
    const struct sample *sample;
    const struct whereabouts *where;
    struct paddle_facts facts;
    struct origin inherited;
    bool operands_met; /* a narrower one and a wider one */
};

static struct origin blameless(enum reason reason) {
    return (struct origin){.cause = cause_without_blame(reason)};
}

static struct origin here(const struct call *call, enum reason reason, bool spreads) {
    return (struct origin){cause_here(reason, call->sample, call->where), .spreads = spreads};
}

static void read_inputs(struct call *call) {
    bool is_fp64 = call->facts.result_dtype == DTYPE_FP64;
    for (size_t i = 0; i < FACT_TENSORS && call->facts.inputs[i]; i++) {
        const struct origin *origin = address_table_find(&origins, call->facts.inputs[i]);
        call->operands_met |= origin && origin->was_narrow;
        if (origin && origin->spreads && !call->inherited.spreads &&
            (origin->cause.reason == REASON_FP64) == is_fp64)
            call->inherited = *origin;
    }
}

static bool has_flops(const struct call *call) {
    return op_class_has_flops(call->sample->key.op_class);
}

static bool belongs_in_fp32(const struct call *call) {
    enum op_class op_class = call->sample->key.op_class;
    return !has_flops(call) &&
           (op_class == CLASS_NORM || op_class == CLASS_REDUCE || call->where->is_in_norm_or_loss);
}

static bool lacks_kernel(const struct call *call, struct amp_settings amp) {
    return amp_lacks_kernel(call->facts.op, amp.dtype, call->facts.backends, call->facts.is_static);
}

static struct origin explain_cast_up(const struct call *call) {
    if (call->facts.amp.level || call->facts.is_followed) {
        struct origin origin = blameless(REASON_POLICY);
        origin.was_narrow = true;
        return origin;
    }
    if (call->facts.result_dtype == DTYPE_FP64)
        return here(call, REASON_FP64, true);
    /* Some optimizers make these in their constructor, which is in no phase of theirs. */
    bool makes_master_weight = call->facts.takes_parameter && !*call->where->location.module;
    if (makes_master_weight || call->where->is_in_norm_or_loss)
        return blameless(REASON_POLICY);
    bool region_is_to_blame =
        call->where->has_gil && script_amp_request() == AMP_ASKED_OFF && amp_was_used();
    return region_is_to_blame ? blameless(REASON_POLICY) : here(call, REASON_EXPLICIT_CAST, true);
}

static struct origin explain_by_inputs(const struct call *call) {
    if (call->inherited.spreads)
        return call->inherited;
    return here(call, REASON_PROMOTION, call->operands_met);
}

static struct origin explain_decided(const struct call *call) {
    const struct paddle_facts *facts = &call->facts;
    enum reason listing =
        call->where->has_gil ? amp_look_up(facts->op->native_name, facts->amp) : REASON_UNKNOWN;
    if (listing == REASON_POLICY)
        return blameless(REASON_POLICY);
    if (listing == REASON_UNKNOWN)
        return here(call, REASON_UNKNOWN, false);
    if (facts->backends.asked == PADDLE_BACKEND_CPU) /* auto_cast leaves such tensors in fp32 */
        return here(call, REASON_WRONG_DEVICE, false);
    if (listing == REASON_NO_KERNEL || lacks_kernel(call, facts->amp))
        return here(call, REASON_NO_KERNEL, true);
    return listing == REASON_PROMOTION ? explain_by_inputs(call)
                                       : here(call, REASON_UNKNOWN, false);
}

/* enable=False is also how a script runs with no AMP at all. */
static enum reason reason_for_level_zero(const struct call *call) {
    enum amp_request request = script_amp_request();
    if (request == AMP_ASKED_ON)
        return call->facts.backends.asked == PADDLE_BACKEND_CPU ? REASON_WRONG_DEVICE
                                                                : REASON_UNKNOWN;
    return request == AMP_ASKED_OFF && amp_was_used() ? REASON_AUTOCAST_DISABLED
                                                      : REASON_NO_AUTOCAST;
}

static struct origin explain_undecided(const struct call *call) {
    bool is_by_inputs = call->inherited.spreads || call->operands_met;
    if (!has_flops(call) && !is_by_inputs && !call->facts.job_has_multiplied)
        return blameless(REASON_POLICY); /* weights are being initialised */
    if (!call->where->has_gil)
        return here(call, REASON_UNKNOWN, false);
    bool is_on = amp_is_on();
    /* Outside its regions, a job that uses auto_cast must cast up to meet its fp32 weights. */
    if (is_by_inputs && (is_on || !has_flops(call) || !amp_was_used()))
        return explain_by_inputs(call);
    enum reason reason = is_on ? REASON_UNKNOWN : reason_for_level_zero(call);
    return has_flops(call) ? here(call, reason, false) : blameless(reason);
}

/* O2 is meant for weights that `decorate` has cast once. */
static struct origin explain_cast_down(const struct call *call) {
    if (!call->facts.takes_parameter || call->facts.amp.level != PADDLE_LEVEL_O2 ||
        !call->where->has_gil || !script_layer_is_undecorated())
        return blameless(REASON_POLICY);
    struct origin origin = here(call, REASON_RECAST, false);
    origin.cause.detail = DETAIL_IS_FROZEN;
    return origin;
}

/* What the op's result passes on. */
static struct origin trace(const struct call *call) {
    const struct row_key *key = &call->sample->key;
    enum dtype result = call->facts.result_dtype;
    if (key->op_class == CLASS_CAST && key->dtype == DTYPE_FP32 && dtype_is_low_precision(result))
        return explain_cast_down(call);
    if (!dtype_is_wide(result))
        return blameless(dtype_is_wide(key->dtype) ? REASON_POLICY : REASON_NONE);
    if (result == DTYPE_FP32 && key->phase == PHASE_OPTIMIZER)
        return blameless(REASON_POLICY);
    /* enum dtype lists the widest first. */
    if (key->op_class == CLASS_CAST && dtype_is_floating(key->dtype) && key->dtype > result)
        return explain_cast_up(call);
    if (result == DTYPE_FP64)
        return call->inherited.spreads && !call->operands_met ? call->inherited
                                                              : here(call, REASON_FP64, true);
    if (!op_class_computes(key->op_class))
        return call->inherited.spreads ? call->inherited : blameless(REASON_POLICY);
    if (belongs_in_fp32(call))
        return blameless(REASON_POLICY);
    return call->facts.amp.level ? explain_decided(call) : explain_undecided(call);
}

/* A program's tensors are not followed. */
static enum reason explain_static(const struct call *call) {
    const struct row_key *key = &call->sample->key;
    if (key->dtype != DTYPE_FP32)
        return key->dtype == DTYPE_FP64 ? REASON_FP64 : REASON_NONE;
    if (key->phase == PHASE_OPTIMIZER || !op_class_computes(key->op_class) ||
        key->op_class == CLASS_NORM || key->op_class == CLASS_REDUCE)
        return REASON_POLICY;
    const struct paddle_op *op = call->facts.op;
    if (key->phase == PHASE_BACKWARD && op->phase == PHASE_FORWARD && !has_flops(call))
        return REASON_POLICY; /* such as the sum of an fp32 weight's gradients */
    struct amp_settings amp = {0};
    enum reason listing = op->spelling == SPELLING_LEGACY
                              ? decorator_look_up(op, call->facts.backends.used, &amp)
                              : amp_look_up_as_built(op, &amp);
    if (!amp.level) /* auto_cast skips many small ops, and never sees those of a gradient */
        return has_flops(call) || !amp_was_used() ? REASON_NO_AUTOCAST : REASON_UNKNOWN;
    if (listing == REASON_NO_AUTOCAST && !has_flops(call))
        return REASON_UNKNOWN;
    if (listing == REASON_PROMOTION && lacks_kernel(call, amp))
        return REASON_NO_KERNEL;
    return listing == REASON_NONE ? REASON_UNKNOWN : listing;
}

/* The script never calls a gradient op, so a remedy must name the op that it did call. Small fp64
 * ops blame nothing, and so make no finding. */
static void blame_program_op(const struct call *call, struct cause *cause) {
    bool is_suspect = cause->reason == REASON_FP64
                          ? has_flops(call)
                          : cause->reason != REASON_NONE && cause->reason != REASON_POLICY;
    const struct paddle_op *forward = is_suspect ? paddle_op_forward(call->facts.op) : NULL;
    if (!forward)
        return;
    cause->op = forward->name;
    cause->location = call->where->location;
    if (call->facts.made && *call->facts.made->cause.caller)
        cause->caller = sites_text(call->facts.made->cause.caller);
}

void paddle_explain(const struct sample *sample, const struct whereabouts *where,
                    struct cause *cause) {
    struct call call = {.sample = sample, .where = where};
    memcpy(&call.facts, sample->facts, sizeof call.facts);
    if (call.facts.is_static) {
        cause->reason = explain_static(&call);
        cause->detail = DETAIL_IN_PROGRAM |
                        (call.facts.op->spelling == SPELLING_LEGACY ? DETAIL_IN_LEGACY_PROGRAM : 0);
        blame_program_op(&call, cause);
        return;
    }
    read_inputs(&call);
    const struct origin origin = trace(&call);
    *cause = origin.cause;
    for (size_t i = 0; i < FACT_TENSORS && call.facts.outputs[i]; i++) {
        struct origin *entry = address_table_add(&origins, call.facts.outputs[i]);
        if (entry)
            *entry = origin;
    }
}
