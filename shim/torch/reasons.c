/* Why a PyTorch op ran in fp32 or fp64. Each wide result remembers where its width came from, so
 * that the ops after it blame that place and not themselves. */
#include <string.h>

#include "common/base/text.h"
#include "common/model/cause_detail.h"
#include "shim/sites/address_table.h"
#include "shim/sites/autograd_nodes.h"
#include "shim/sites/causes.h"
#include "shim/spread.h"
#include "shim/torch/facts.h"
#include "shim/torch/frozen_weights.h"

/* Of the origins of an op's inputs, the strongest is to blame. Once q has been promoted, k.float()
 * is only there to match it. */
enum strength { UNTOUCHED, BY_RULE, BY_CAST, BY_MEETING };

struct origin {
    struct cause cause;
    enum strength strength;
    bool is_absorbed; /* it has joined data that was wide anyway, such as the residual stream */
    bool was_reduced; /* by a softmax or a norm, or by the sum inside one */
    uint32_t region_number; /* in which the tensor was made */
    uint64_t serial;        /* tells apart the tensors that have had one address */
};

static struct address_table origins = {.value_size = sizeof(struct origin), .limit = 1 << 19};
static struct address_table weight_rounds = {.value_size = sizeof(uint64_t), .limit = 1 << 19};

struct call {
    const struct sample *sample;
    const struct whereabouts *where;
    struct call_facts facts;
};

static struct origin here(const struct call *call, enum reason reason, enum strength strength) {
    return (struct origin){cause_here(reason, call->sample, call->where), .strength = strength};
}

static struct origin blameless(enum reason reason, enum strength strength) {
    return (struct origin){cause_without_blame(reason), .strength = strength};
}

static struct origin inherit(const struct call *call, bool is_fp64) {
    struct origin best = blameless(REASON_NONE, UNTOUCHED);
    bool is_absorbed = false, was_reduced = false;
    for (size_t i = 0; i < FACT_INPUTS && call->facts.inputs[i]; i++) {
        const struct origin *origin = address_table_find(&origins, call->facts.inputs[i]);
        is_absorbed |= !origin || !origin->strength || origin->is_absorbed;
        was_reduced |= origin && origin->was_reduced;
        if (origin && origin->strength > best.strength &&
            (origin->cause.reason == REASON_FP64) == is_fp64)
            best = *origin;
    }
    enum op_class op_class = call->sample->key.op_class;
    best.is_absorbed = is_absorbed;
    best.was_reduced = was_reduced || op_class == CLASS_REDUCE || op_class == CLASS_NORM;
    return best;
}

static struct origin explain_fp64(const struct call *call) {
    struct origin origin = inherit(call, true);
    if (call->facts.has_narrower_input && origin.strength < BY_MEETING)
        return here(call, REASON_FP64,
                    call->sample->key.op_class == CLASS_CAST ? BY_CAST : BY_MEETING);
    if (origin.strength)
        return origin;
    /* Data that is prepared in fp64 is no fault until it meets the model. */
    return op_class_has_flops(call->sample->key.op_class) ? here(call, REASON_FP64, BY_RULE)
                                                          : blameless(REASON_FP64, UNTOUCHED);
}

/* The region is to blame for the line. The module is the one that does the work. */
static struct origin blame_region(const struct call *call) {
    struct origin origin = here(call, call->facts.region_reason, UNTOUCHED);
    const struct location *region = &call->facts.region;
    if (!region->line)
        return origin;
    cause_move_to_line(&origin.cause, region->file, region->line, call->where);
    if (cause_line_calls(&origin.cause, "decorate_fwd", call->where))
        origin.cause.detail = DETAIL_BY_CAST_INPUTS;
    return origin;
}

/* Where autocast is off in a Function's backward, it is as wide as the forward was. If that was not
 * wide, the backward lacks custom_bwd. Returns false if neither explains it. */
static bool explain_custom_backward(const struct call *call, struct origin *origin) {
    const struct call_facts *facts = &call->facts;
    if (!call->sample->custom_node || facts->autocast_is_on || facts->attention ||
        !op_class_has_flops(call->sample->key.op_class))
        return false;
    const struct cause *forward = nodes_fault(call->sample->custom_node);
    if (forward && forward->location.line) {
        *origin = (struct origin){.cause = *forward};
        return true;
    }
    if (forward || !facts->job_uses_autocast || facts->is_in_replay ||
        call->sample->key.dtype == DTYPE_FP64)
        return false;
    *origin = here(call, REASON_NO_AUTOCAST, UNTOUCHED);
    origin->cause.detail = DETAIL_IN_CUSTOM_BACKWARD;
    cause_move_to_function(&origin->cause, "backward vjp", call->where);
    return true;
}

static struct origin explain_product(const struct call *call) {
    const struct call_facts *facts = &call->facts;
    if (facts->is_cast_by_autocast)
        return blameless(REASON_POLICY, BY_RULE);
    if (facts->autocast_is_on && facts->is_in_place)
        return here(call, REASON_IN_PLACE, BY_RULE);
    struct origin origin = inherit(call, false);
    /* Autocast would have lowered the op if it had a rule for it, whatever widened the operands.
     * Only if the code widened them all does it not need one. */
    if (facts->autocast_is_on)
        return origin.strength > BY_RULE && !origin.is_absorbed
                   ? origin
                   : here(call, REASON_NO_RULE, BY_RULE);
    /* Outside its regions, a job that uses autocast must cast up to meet its fp32 weights. */
    if (origin.strength > BY_RULE && !facts->job_uses_autocast)
        return origin;
    if (facts->region_reason)
        return blame_region(call);
    origin = here(call, REASON_NO_AUTOCAST, UNTOUCHED);
    origin.cause.detail = facts->is_set_up ? DETAIL_IN_SET_UP : 0;
    return origin;
}

static struct origin explain_upcast(const struct call *call) {
    const struct call_facts *facts = &call->facts;
    if (facts->is_cast_by_autocast || facts->is_helper_of_another_op ||
        call->where->is_in_norm_or_loss)
        return blameless(REASON_POLICY, BY_RULE);
    if (facts->job_uses_autocast && facts->region_reason == REASON_AUTOCAST_DISABLED)
        return blame_region(call);
    return here(call, REASON_EXPLICIT_CAST, BY_CAST);
}

/* Under autocast, the residual stream stays in fp32 and each branch is added to it. */
static bool is_add(const char *name) {
    return text_in_list(name, strlen(name), "aten::add aten::add_");
}

/* CUDA's autocast tells some ops to give fp32, and casts nothing. And its norms and reductions
 * would give fp32 even if their input were not wide already. */
static bool is_widened_by_autocast(const struct call *call) {
    enum op_class op_class = call->sample->key.op_class;
    return call->facts.is_cast_by_autocast &&
           (call->facts.has_narrower_input || op_class == CLASS_NORM || op_class == CLASS_REDUCE);
}

static struct origin explain_other(const struct call *call) {
    struct origin origin = inherit(call, false);
    bool is_expected = call->facts.is_cast_by_autocast || call->where->is_in_norm_or_loss;
    if (origin.strength)
        return origin;
    if (is_widened_by_autocast(call)) {
        origin = blameless(REASON_POLICY, BY_RULE);
        origin.is_absorbed = !call->facts.has_narrower_input;
        return origin;
    }
    if (call->facts.has_narrower_input && !is_expected) {
        origin = here(call, REASON_PROMOTION, BY_MEETING);
        origin.is_absorbed = call->facts.autocast_is_on && is_add(call->sample->key.name);
        return origin;
    }
    if (is_expected || call->facts.autocast_is_on || !call->facts.job_has_multiplied)
        return blameless(REASON_POLICY, UNTOUCHED);
    return blameless(call->facts.region_reason ? call->facts.region_reason : REASON_NO_AUTOCAST,
                     UNTOUCHED);
}

/* An activation is made inside the region. A weight was there before. */
static bool is_cast_again(const struct call_facts *facts) {
    const struct origin *source = address_table_find(&origins, facts->inputs[0]);
    if (!facts->weight_round || (source && source->region_number == facts->region_number))
        return false;
    uint64_t part = (uint64_t)facts->weight_offset + (source ? source->serial << 40 : 0);
    uint64_t *round = address_table_add(&weight_rounds, (facts->inputs[0] + part * SPREAD) | 1);
    bool is_again = round && *round == facts->weight_round;
    if (round)
        *round = facts->weight_round;
    return is_again || facts->weight_was_cast_in_earlier_step;
}

/* What the op's result passes on. */
static struct origin trace(const struct call *call) {
    const struct row_key *key = &call->sample->key;
    const struct call_facts *facts = &call->facts;
    enum dtype result = key->op_class == CLASS_CAST ? facts->to_dtype : key->dtype;
    if (!dtype_is_wide(result))
        return blameless(REASON_NONE, UNTOUCHED);
    struct origin origin;
    if (explain_custom_backward(call, &origin))
        return origin;
    if (result == DTYPE_FP64)
        return explain_fp64(call);
    if (key->phase == PHASE_OPTIMIZER ||
        (call->where->is_in_weight_utility && op_class_has_flops(key->op_class)))
        return blameless(REASON_POLICY, UNTOUCHED);
    if (facts->attention) {
        origin = here(call, REASON_ATTENTION_FALLBACK, UNTOUCHED);
        origin.cause.detail = facts->obstacles;
        origin.cause.op = facts->attention;
        return origin;
    }
    if (op_class_has_flops(key->op_class))
        return explain_product(call);
    return key->op_class == CLASS_CAST && dtype_is_low_precision(key->dtype) ? explain_upcast(call)
                                                                             : explain_other(call);
}

/* Norms, softmax and losses belong in fp32, wherever their input came from. */
static bool is_expected_in_fp32(const struct call *call, const struct origin *origin) {
    enum op_class op_class = call->sample->key.op_class;
    enum reason reason = origin->cause.reason;
    if (reason == REASON_FP64 || reason == REASON_ATTENTION_FALLBACK ||
        op_class_has_flops(op_class))
        return false;
    return op_class == CLASS_NORM || op_class == CLASS_REDUCE || origin->is_absorbed ||
           call->where->is_in_norm_or_loss;
}

/* A loss, a softmax or a norm needs its cast up, and autocast would make the same. So the op that
 * reduces says `policy` and names that cast, which excuses it. A norm that is written by hand may
 * cast its input twice, and the cast back down excuses the other one. */
static bool excuses_a_cast(const struct call *call, struct cause *excuse) {
    enum op_class op_class = call->sample->key.op_class;
    bool casts_down = op_class == CLASS_CAST && dtype_is_low_precision(call->facts.to_dtype);
    if (!casts_down && op_class != CLASS_REDUCE && op_class != CLASS_NORM)
        return false;
    struct origin source = inherit(call, false);
    *excuse = source.cause;
    excuse->reason = REASON_POLICY;
    return source.cause.reason == REASON_EXPLICIT_CAST && source.was_reduced;
}

static bool has_thawed(const struct call *call) {
    enum weight_history history = call->facts.weight_history;
    return history != WEIGHT_NOT_ASKED &&
           weights_have_thawed(&call->where->location, history, sampling_steps());
}

static struct cause own_cause(const struct call *call, const struct origin *origin) {
    const struct row_key *key = &call->sample->key;
    enum reason reason = origin->cause.reason;
    if (call->facts.unaligned_size) {
        struct cause cause = cause_here(REASON_UNALIGNED, call->sample, call->where);
        cause.detail = call->facts.unaligned_size;
        return cause;
    }
    struct cause excuse;
    if (excuses_a_cast(call, &excuse))
        return excuse;
    bool is_again = is_cast_again(&call->facts);
    if (has_thawed(call) && (!is_again || call->facts.weight_is_constant)) {
        excuse = cause_here(REASON_POLICY, call->sample, call->where);
        excuse.detail = DETAIL_HAS_THAWED;
        return excuse;
    }
    /* A constant's first cast is no fault. It has a site of its own, or the estimate would take
     * its size for that of the activations' casts. */
    if (is_again || call->facts.weight_is_constant) {
        struct cause cause = is_again ? cause_here(REASON_RECAST, call->sample, call->where)
                                      : cause_without_blame(REASON_POLICY);
        cause.detail = call->facts.weight_is_constant ? DETAIL_IS_FROZEN : 0;
        return cause;
    }
    if (reason ? is_expected_in_fp32(call, origin) : dtype_is_wide(key->dtype))
        return cause_without_blame(REASON_POLICY);
    return origin->cause;
}

/* PyTorch is asked for an op's outputs before the op is known. So those of the op that turns
 * sampling on are not seen, and the next operand of unknown origin is taken for one. */
static struct {
    struct origin origin;
    unsigned epoch;
} unplaced;

static void place_origin(const struct call_facts *facts) {
    if (unplaced.epoch != sampling_epoch() || !facts->inputs[0] ||
        address_table_find(&origins, facts->inputs[0]))
        return;
    struct origin *entry = address_table_add(&origins, facts->inputs[0]);
    if (entry)
        *entry = unplaced.origin;
    unplaced.epoch = 0;
}

void torch_explain(const struct sample *sample, const struct whereabouts *where,
                   struct cause *cause) {
    static uint64_t last_serial;
    struct call call = {.sample = sample, .where = where};
    memcpy(&call.facts, sample->facts, sizeof call.facts);
    bool is_view = sample->key.op_class == CLASS_VIEW;
    if (!is_view)
        place_origin(&call.facts);
    struct origin origin = is_view ? blameless(REASON_NONE, UNTOUCHED) : trace(&call);
    *cause =
        is_view ? inherit(&call, sample->key.dtype == DTYPE_FP64).cause : own_cause(&call, &origin);
    /* Such an op may count as narrow, as a softmax does that reads fp16 and writes fp32. */
    if (!origin.cause.reason && is_widened_by_autocast(&call))
        origin = blameless(REASON_POLICY, BY_RULE);
    origin.region_number = call.facts.region_number;
    origin.serial = ++last_serial;
    if (!call.facts.outputs[0] && origin.strength >= BY_CAST) {
        unplaced.origin = origin;
        unplaced.epoch = sampling_epoch();
    }
    for (size_t i = 0; i < FACT_OUTPUTS && call.facts.outputs[i]; i++) {
        struct origin *entry = address_table_add(&origins, call.facts.outputs[i]);
        if (entry)
            *entry = origin;
    }
}

void torch_hand_over(uintptr_t from, uintptr_t to) {
    const struct origin *known = from ? address_table_find(&origins, from) : NULL;
    const struct origin origin = known ? *known : blameless(REASON_NONE, UNTOUCHED);
    struct origin *entry =
        !to ? NULL : (known ? address_table_add : address_table_find)(&origins, to);
    if (entry)
        *entry = origin;
}
