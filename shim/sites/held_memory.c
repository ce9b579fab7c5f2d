#include "shim/sites/held_memory.h"

#include "common/model/cause_detail.h"
#include "shim/attributes.h"
#include "shim/sites/address_table.h"
#include "shim/sites/sites.h"

struct tensor {
    uint64_t bytes;  /* tells it from a later tensor at its address, which no seen op made */
    uint64_t extra;  /* by the cause of the op that made it */
    uint32_t site;   /* of that op */
    bool has_line;   /* that cause has */
    bool is_settled; /* it has been counted, or was made in a backward pass */
};

struct pass_sums {
    uint64_t pass, of[SITE_FACT_COUNT];
};

static struct address_table tensors = {.value_size = sizeof(struct tensor), .limit = 1 << 19};
static struct address_table sums = {.value_size = sizeof(struct pass_sums), .limit = 1 << 17};

/* A frozen weight that is stored in low precision needs neither the cast nor its own width. A fused
 * attention keeps none of what the fallback does. Anything else that is wide would take half. */
static uint64_t extra_in(const struct sample_tensor *tensor, const struct cause *cause) {
    const uint64_t bytes = tensor->bytes;
    if (cause->reason == REASON_RECAST)
        return cause->detail & DETAIL_IS_FROZEN ? 2 * bytes : bytes;
    if (cause->reason == REASON_ATTENTION_FALLBACK)
        return bytes;
    const bool is_blamed = cause->reason != REASON_NONE && cause->reason != REASON_POLICY;
    return is_blamed && dtype_is_wide(tensor->dtype) ? bytes / 2 : 0;
}

static void add_to_pass(unsigned pass, uint32_t site, enum site_fact fact, uint64_t bytes) {
    struct pass_sums *own = site && bytes ? address_table_add(&sums, site) : NULL;
    if (!own)
        return;
    if (own->pass != pass)
        *own = (struct pass_sums){pass, {0}};
    sites_raise_fact(site, fact, own->of[fact] += bytes);
}

/* Ops have made the weights too, shortly before it. Later passes no longer remember that. */
static bool is_first_pass(const struct sample *sample) {
    static PER_JOURNAL uint64_t after_first;
    if (!after_first)
        after_first = (uint64_t)sample->pass + 1;
    return sample->pass < after_first;
}

/* What no op has made is a weight or the data. It stays as it is, and autocast would add a copy. */
static void read_in_backward(const struct sample *sample, const struct sample_tensor *operand,
                             uint32_t site, const struct cause *cause) {
    struct tensor *known = address_table_add(&tensors, operand->storage);
    const uint64_t extra = extra_in(operand, cause);
    if (!known || (known->is_settled && known->bytes == operand->bytes))
        return;
    /* Light work has no line to be blamed by, and may be no part of a finding. */
    const bool is_makers = !extra || (known->extra && known->has_line && !cause->location.line);
    const bool may_be_weight =
        op_class_has_flops(sample->key.op_class) && operand->dtype == DTYPE_FP32;
    const bool is_made = known->bytes == operand->bytes;
    const bool is_in_doubt = is_first_pass(sample) && may_be_weight;
    if (is_made && !is_in_doubt)
        add_to_pass(sample->pass, is_makers ? known->site : site, SITE_SAVED_BYTES,
                    is_makers ? known->extra : extra);
    else if (!is_made && may_be_weight)
        add_to_pass(sample->pass, site, SITE_COPIED_BYTES, extra);
    *known = (struct tensor){operand->bytes, .is_settled = true};
}

void held_memory_saw(const struct sample *sample, uint32_t site, const struct cause *cause) {
    for (size_t i = 0; i < SAMPLE_OPERANDS && sample->operands[i].storage; i++)
        read_in_backward(sample, &sample->operands[i], site, cause);
    const bool is_forward = sample->key.phase == PHASE_FORWARD;
    for (size_t i = 0; i < SAMPLE_RESULTS && sample->results[i].storage; i++) {
        const struct sample_tensor *result = &sample->results[i];
        struct tensor *made = address_table_add(&tensors, result->storage);
        if (made)
            *made = (struct tensor){result->bytes, extra_in(result, cause), site,
                                    cause->location.line != 0, !is_forward};
        if (is_forward && cause->reason != REASON_NONE && cause->reason != REASON_POLICY)
            sites_raise_fact(site, SITE_RESULT_BYTES, extra_in(result, cause) + 1);
    }
}
