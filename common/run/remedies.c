#include "common/run/remedies.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/cause_detail.h"
#include "common/rules/paddle_names.h"

static uint32_t all_details(const struct wording *wording) {
    uint32_t all = 0;
    for (size_t i = 0; i < WORDING_DETAILS_MAX; i++)
        all |= wording->details[i];
    return all;
}

static bool in_paddle(const struct wording *wording) {
    return wording->framework == FRAMEWORK_PADDLE;
}

static bool in_legacy_program(const struct wording *wording) {
    return in_paddle(wording) && (all_details(wording) & DETAIL_IN_LEGACY_PROGRAM);
}

static bool in_custom_backward(const struct wording *wording) {
    return all_details(wording) & DETAIL_IN_CUSTOM_BACKWARD;
}

static bool by_cast_inputs(const struct wording *wording) {
    return all_details(wording) & DETAIL_BY_CAST_INPUTS;
}

static bool is_frozen(const struct wording *wording) {
    return all_details(wording) & DETAIL_IS_FROZEN;
}

/* Autocast lowers the plain forms of these on every device, but those of others only on some. */
static bool lacks_lowered_form(const struct wording *wording) {
    const char *op = wording->op;
    return !text_in_list(op, strlen(op) - text_ends_with(op, "_"),
                         "aten::mm aten::bmm aten::addmm aten::addbmm aten::baddbmm");
}

static bool works_in_place(const struct wording *wording) {
    return text_ends_with(wording->op, "_");
}

static bool in_library_module(const struct wording *wording) {
    return wording->is_in_library && wording->module;
}

static bool in_transformers_experts(const struct wording *wording) {
    return wording->file && text_ends_with(wording->file, "/transformers/integrations/moe.py");
}

static bool is_cast(const struct wording *wording) {
    return text_is_among(wording->op, "aten::_to_copy cast");
}

static bool multiplies(const struct wording *wording) {
    return op_class_has_flops(wording->op_class);
}

static bool library_multiplies(const struct wording *wording) {
    return wording->is_in_library && multiplies(wording) && !in_paddle(wording);
}

static bool is_paddle_product(const struct wording *wording) {
    return in_paddle(wording) && op_class_has_flops(paddle_op_class(wording->op));
}

static bool is_form_of_matmul(const struct wording *wording) {
    return text_is_among(wording->op, "mv bmm");
}

static bool convolves(const struct wording *wording) {
    return wording->op_class == CLASS_CONV;
}

static bool lacks_gradients(const struct wording *wording) {
    return all_details(wording) & DETAIL_LACKS_GRADIENTS;
}

static bool is_of_averages(const struct wording *wording) {
    return all_details(wording) & DETAIL_OF_AVERAGES;
}

static bool in_library(const struct wording *wording) {
    return wording->is_in_library;
}

static bool lacks_op(const struct wording *wording) {
    return !wording->op;
}

static bool is_beyond_fp16(const struct wording *wording) {
    return wording->op && wording->dtype != DTYPE_FP16;
}

static bool updates_in_fp16(const struct wording *wording) {
    return wording->phase == PHASE_OPTIMIZER && wording->dtype == DTYPE_FP16;
}

static bool lacks_op_in_fp16(const struct wording *wording) {
    return !wording->op && strcmp(wording->low, "fp16") == 0;
}

#define USE_BF16                                                                                   \
    "Use `{bf16}` in place of fp16: it has the range of fp32, and needs no loss scaling."
#define USE_FP32_WEIGHTS                                                                           \
    "Keep the weights in fp32 with `{weights_to_fp32}` before the optimizer is made, and run the " \
    "forward pass inside `{region}`{with_scaler}"

/* A NaN has the same remedies whether it spoils the loss or only the gradients. */
#define REMEDIES_FOR_NAN(reason)                                                                   \
    {reason, lacks_op_in_fp16, NULL,                                                               \
     USE_BF16 " Or run the job again with {probing} to find the op."},                             \
        {reason, lacks_op, NULL, "Run the job again with {probing} to find the op."},              \
        {reason, is_beyond_fp16, NULL,                                                             \
         "The range of fp16 is not at fault. Keep the operands of {function} where it and its "    \
         "gradient are finite, as with `.clip(min=1e-6)` before a log, a root or a division; or "  \
         "lower the learning rate if values have been growing."},                                  \
        {reason, updates_in_fp16, NULL, USE_FP32_WEIGHTS "."},                                     \
        {reason, in_library, NULL, USE_BF16},                                                      \
        {reason, NULL, NULL,                                                                       \
         USE_BF16                                                                                  \
         " Or compute that line inside `{region_off}`, with `{to_fp32}` on its operands, "         \
         "and keep its result in fp32."}

/* Of a reason's rows that apply, the first with a cause gives that, and likewise the advice. */
static const struct {
    enum reason reason;
    bool (*applies)(const struct wording *); /* NULL for always */
    const char *cause, *advice;
} sentences[] = {
    {REASON_UNKNOWN, NULL, "{op} ran in fp32, and ampprof did not see why.",
     "If it does not need fp32, cast each of its operands with `{lower}`."},

    {REASON_NO_AUTOCAST, in_legacy_program,
     "{op} ran in fp32 because no AMP decorator rewrote that part of its program.",
     "Wrap the optimizer with `paddle.static.amp.decorate(optimizer)`; or, if it is at O2 with a "
     "guard, build {module} inside `with paddle.static.amp.fp16_guard():`."},
    {REASON_NO_AUTOCAST, in_custom_backward,
     "{op} ran in fp32 in the backward of a custom Function, where {autocast} is off.",
     "Decorate that backward with `@torch.amp.custom_bwd(device_type=\"{device}\")`, and its "
     "forward with `@torch.amp.custom_fwd(device_type=\"{device}\")`."},
    {REASON_NO_AUTOCAST, NULL,
     "{op} ran in fp32 because it was called outside any {autocast} region.",
     "Unless it needs fp32, call {module} inside `{region}` and drop any cast up on that line."},

    {REASON_WRONG_DEVICE, in_legacy_program,
     "{op} ran in fp32 on {device}, for which `paddle.static.amp.decorate` lowers no product.",
     "Run the program on a GPU, an XPU or a custom device; or use "
     "`paddle.static.amp.bf16.decorate_bf16` on a CPU with AVX-512."},
    {REASON_WRONG_DEVICE, in_paddle,
     "{op} ran in fp32 on {device}, where auto_cast has no effect in eager mode.",
     "Choose a GPU, an XPU or a custom device with `paddle.set_device` before the model is built."},
    {REASON_WRONG_DEVICE, NULL,
     "{op} ran in fp32 on {device}, because the {autocast} region around it is for another type of "
     "device.",
     "Write that region as `{region}`, or move {module} to the device that it names."},

    {REASON_OTHER_THREAD, NULL,
     "{op} ran in fp32 on a thread that never entered {autocast}, although another did.",
     "Enter `{region}` inside the thread that calls {module}: each thread has its own setting."},

    {REASON_AUTOCAST_DISABLED, by_cast_inputs,
     "{op} ran in fp32 in a custom Function whose custom_fwd turns {autocast} off, which is often "
     "on purpose.",
     "If it does not need fp32, drop `cast_inputs` from that decorator."},
    {REASON_AUTOCAST_DISABLED, NULL,
     "{op} ran in fp32 inside a region that turns {autocast} off, which is often on purpose.",
     "If {module} does not need fp32, write that region as `{region}` and drop its casts to fp32."},

    {REASON_IN_PLACE, lacks_lowered_form, NULL,
     "Cast each operand, and the tensor that takes the result, with `{lower}`."},
    {REASON_IN_PLACE, works_in_place,
     "{op} ran in fp32 because {autocast} skips ops that work in place.",
     "Call `{function}` instead and use its result, or cast each operand with `{lower}`."},
    {REASON_IN_PLACE, NULL, "{op} ran in fp32 because {autocast} skips ops that are given out=.",
     "Drop `out=` and use the result, or cast each operand with `{lower}`."},

    {REASON_NO_RULE, in_transformers_experts, NULL,
     "Call `model.set_experts_implementation(\"eager\")`, which runs the experts as linear "
     "layers."},
    {REASON_NO_RULE, in_library_module, NULL,
     "Cast the inputs of {module} with `{lower}`, and its weights too by calling it as "
     "`torch.func.functional_call(module, {n: p{lower} for n, p in module.named_parameters()}, "
     "inputs)`."},
    {REASON_NO_RULE, NULL, "{op} ran in fp32 because {autocast} has no rule for it on {device}.",
     "Cast each floating operand of {function} with `{lower}`."},

    {REASON_FP64, is_cast, NULL, "Cast with `{to_fp32}` there, and not to fp64."},
    {REASON_FP64, NULL,
     "fp64 enters at {op}, and {autocast} leaves the fp64 work after it as it is.",
     "Convert each fp64 operand of {function} with `{to_fp32}`, best where it is made: NumPy's "
     "arrays are fp64 by default."},

    {REASON_EXPLICIT_CAST, library_multiplies, NULL,
     "If {low} is precise enough there, run the model inside `{region}`, which lowers the product "
     "that the library casts up for."},
    {REASON_EXPLICIT_CAST, multiplies, NULL,
     "If {low} is precise enough there, drop the cast, and cast the product's other operands with "
     "`{lower}`."},
    {REASON_EXPLICIT_CAST, NULL, "The code casts a low-precision tensor up to fp32 with {op}.",
     "Drop the cast if {low} is precise enough there, or cast only the part that needs fp32."},

    {REASON_PROMOTION, is_paddle_product,
     "{op} is not on Paddle's allow list, so one fp32 operand, such as its weight, keeps it in "
     "fp32.",
     "Add `custom_white_list={\"{op}\"}` to auto_cast or to the AMP lists, if {low} is precise "
     "enough there."},
    {REASON_PROMOTION, NULL,
     "{op} met an fp32 operand and a low-precision one, so its result and the work after it are "
     "fp32.",
     "Cast the fp32 operand of {function} with `{lower}`, if that is precise enough."},

    {REASON_ATTENTION_FALLBACK, NULL,
     "Attention on {device} took the math backend, which computes in fp32.",
     "For a fused backend, {obstacles}; or keep the math backend in {low} with "
     "`torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)`."},

    {REASON_RECAST, in_paddle,
     "auto_cast is at O2, but the weights are fp32, so they are cast to {low} again on each call.",
     "Once the optimizer is made, add `model, optimizer = paddle.amp.decorate(model, optimizer, "
     "level=\"O2\", dtype=\"{low_in_code}\")`."},
    {REASON_RECAST, is_frozen, "Frozen fp32 weights are cast to {low} again on each call.",
     "Store the frozen weights{of_module} in {low}: run `p.data = p.data{lower}` for each "
     "such parameter or buffer p with `p.dtype == torch.float32 and p.dim() > 1 and not "
     "p.requires_grad`."},
    {REASON_RECAST, NULL, "The same fp32 weight is cast to {low} again on each call.",
     "Cast the weight once before the calls, with `{lower}`, and pass that copy to each."},

    {REASON_UNALIGNED, NULL,
     "{op} has a dimension of {sizes}, which is not a multiple of {multiple}, so a GPU may pick a "
     "slower kernel for it.",
     "Pad that dimension{of_module} from {paddings}."},

    {REASON_BACKWARD_LOWERED, NULL,
     "{op} was kept in fp32 by a region that turns {autocast} off, but torch.compile ran its "
     "gradient in {low}.",
     "Set `torch._functorch.config.backward_pass_autocast = \"off\"` before the first call; or, "
     "if PyTorch lacks that setting, move the region into a function that has "
     "`@torch.compiler.disable`."},

    {REASON_STALE_CAST, lacks_gradients,
     "{op} used a cast of its weight that {autocast} had cached without gradients, so the weight "
     "gets no gradient from this call.",
     "Call `torch.clear_autocast_cache()` after the pass that has no gradients, or pass "
     "`cache_enabled=False` to autocast."},
    {REASON_STALE_CAST, NULL,
     "{op} used a cast of its weight that {autocast} had cached before the weight changed, so it "
     "computed with the old values.",
     "Call `torch.clear_autocast_cache()` after the weights change, or pass `cache_enabled=False` "
     "to autocast."},

    {REASON_LOST_UPDATES, is_of_averages,
     "{op} updates averages that are kept in {dtype}, and most changes are too small to move them.",
     "Keep the averages in fp32: make them with `{to_fp32}`, and cast each weight likewise as it "
     "is averaged in."},
    {REASON_LOST_UPDATES, NULL,
     "{op} updates weights that are kept in {dtype}, and most changes are too small to move them.",
     USE_FP32_WEIGHTS "; or use an optimizer with Kahan summation or stochastic rounding."},

    {REASON_NO_SCALER, NULL,
     "This backward pass computes gradients in fp16 with no loss scaling, and many underflow to 0.",
     "Make `scaler = torch.amp.GradScaler(\"{device}\")`, keep the weights in fp32, and train "
     "with `scaler.scale(loss).backward(); scaler.step(optimizer); scaler.update()`; or use "
     "`{bf16}`."},

    {REASON_SKIPPED_STEPS, lacks_op,
     "The gradient scaler has been skipping updates{since_step}, and lowering its scale does not "
     "help.",
     NULL},
    {REASON_SKIPPED_STEPS, NULL,
     "The gradient scaler has been skipping updates{since_step}, because {op_in_phase} makes NaN "
     "or Inf in {dtype} at any scale.",
     NULL},
    REMEDIES_FOR_NAN(REASON_SKIPPED_STEPS),

    {REASON_NON_FINITE, lacks_op,
     "The loss became NaN or Inf{at_step}, and no probe saw an op make the first such value.",
     NULL},
    {REASON_NON_FINITE, NULL,
     "The loss became NaN or Inf{at_step}, and {op_in_phase} made the first such value, in "
     "{dtype}.",
     NULL},
    REMEDIES_FOR_NAN(REASON_NON_FINITE),

    {REASON_TF32_OFF, in_paddle, NULL,
     "Turn Paddle's TF32 flags on and leave NVIDIA_TF32_OVERRIDE unset, if TF32's precision is "
     "enough."},
    {REASON_TF32_OFF, convolves, NULL,
     "Set `torch.backends.cudnn.allow_tf32 = True` if TF32's precision is enough."},
    {REASON_TF32_OFF, NULL, "{op} ran fp32 kernels without Tensor Cores on a GPU that has TF32.",
     "Set `torch.backends.cuda.matmul.allow_tf32 = True` if TF32's precision is enough."},

    {REASON_NO_KERNEL, is_form_of_matmul, NULL, "Call `paddle.matmul` in place of {function}."},
    {REASON_NO_KERNEL, NULL,
     "{op} ran in fp32 because the framework has no {low} kernel for it on {device}.",
     "Replace {function} with ops that have one, which `ampprof ops` lists, or use a build that "
     "has it."},
};

static const struct {
    enum attention_obstacle obstacle;
    const char *change;
} attention_changes[] = {
    {OBSTACLE_FLASH_IS_OFF,
     "call `torch.backends.cuda.enable_flash_sdp(True)` and drop any sdpa_kernel that excludes it"},
    {OBSTACLE_EFFICIENT_IS_OFF,
     "call `torch.backends.cuda.enable_mem_efficient_sdp(True)` and drop "
     "any sdpa_kernel that excludes it"},
    {OBSTACLE_DROPOUT, "pass `dropout_p=0.0` (in a stock model, set its attention dropout to 0)"},
    {OBSTACLE_MASK_GRADIENT, "pass `attn_mask.detach()` if the mask need not learn"},
    {OBSTACLE_MASK_DIMENSIONS, "give the mask four dimensions, as `attn_mask[None]` does to three"},
    {OBSTACLE_DIMENSIONS,
     "reshape query, key and value to four dimensions (batch, heads, length, head size)"},
    {OBSTACLE_BROADCAST, "repeat key and value to the query's batch size and number of heads"},
    {OBSTACLE_HEAD_SIZE, "pad query, key and value to a head size of "},
    {OBSTACLE_STRIDE, "call `.contiguous()` on query, key, value and any mask"},
    {OBSTACLE_NESTED, "pass padded tensors and a mask in place of nested ones"},
    {OBSTACLE_BF16, "use `dtype=torch.float16` on a GPU older than Ampere"},
};

static void write_obstacles(const struct wording *wording, struct buffer *out) {
    uint32_t head_size = 0, obstacles = all_details(wording);
    for (size_t i = 0; i < WORDING_DETAILS_MAX; i++)
        if (wording->details[i] >> DETAIL_HEAD_SIZE_SHIFT > head_size)
            head_size = wording->details[i] >> DETAIL_HEAD_SIZE_SHIFT;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(attention_changes); i++) {
        if (!(obstacles & attention_changes[i].obstacle))
            continue;
        buffer_printf(out, "%s%s", count++ ? ", and " : "", attention_changes[i].change);
        if (attention_changes[i].obstacle == OBSTACLE_HEAD_SIZE)
            buffer_printf(out, "%" PRIu32 " and pass the old scale", head_size);
    }
    if (!count)
        buffer_append_text(out, "mend what PyTorch warns of when the call runs inside "
                                "`with sdpa_kernel(SDPBackend.FLASH_ATTENTION):`");
}

static void write_multiple(const struct wording *wording, struct buffer *out) {
    buffer_printf(out, "%u", dtype_size_multiple(wording->dtype));
}

static void write_sizes(const struct wording *wording, struct buffer *out) {
    for (size_t i = 0; i < WORDING_DETAILS_MAX && wording->details[i]; i++)
        buffer_printf(out, "%s%" PRIu32, i ? " or " : "", wording->details[i]);
}

static void write_paddings(const struct wording *wording, struct buffer *out) {
    const uint64_t multiple = dtype_size_multiple(wording->dtype);
    for (size_t i = 0; i < WORDING_DETAILS_MAX && wording->details[i]; i++)
        buffer_printf(out, "%s%" PRIu32 " to %" PRIu64, i ? " and from " : "", wording->details[i],
                      (wording->details[i] + multiple - 1) / multiple * multiple);
}

/* Where the run does not say, it is the one that each framework's users mostly choose. */
static const char *low_in_code(const struct wording *wording) {
    bool is_fp16 =
        in_paddle(wording) ? strcmp(wording->low, "bf16") != 0 : strcmp(wording->low, "fp16") == 0;
    return is_fp16 ? "float16" : "bfloat16";
}

static void write_lowering(const struct wording *wording, struct buffer *out) {
    buffer_printf(out, in_paddle(wording) ? ".astype(\"%s\")" : ".to(torch.%s)",
                  low_in_code(wording));
}

static void write_region(const struct wording *wording, struct buffer *out) {
    if (in_paddle(wording))
        buffer_printf(out, "with paddle.amp.auto_cast(dtype=\"%s\"):", low_in_code(wording));
    else
        buffer_printf(out, "with torch.autocast(\"%s\", dtype=torch.%s):", wording->device,
                      low_in_code(wording));
}

static void write_region_off(const struct wording *wording, struct buffer *out) {
    if (in_paddle(wording))
        buffer_append_text(out, "with paddle.amp.auto_cast(enable=False):");
    else
        buffer_printf(out, "with torch.autocast(\"%s\", enabled=False):", wording->device);
}

static void write_op_in_phase(const struct wording *wording, struct buffer *out) {
    buffer_printf(out, "%s%s", wording->phase == PHASE_BACKWARD ? "the gradient of " : "",
                  wording->op);
}

static void write_at_step(const struct wording *wording, struct buffer *out) {
    if (wording->first_step > 0)
        buffer_printf(out, " at step %" PRId64, wording->first_step);
}

static void write_since_step(const struct wording *wording, struct buffer *out) {
    if (wording->first_step > 0)
        buffer_printf(out, " since step %" PRId64, wording->first_step);
}

static void write_of_module(const struct wording *wording, struct buffer *out) {
    if (wording->module)
        buffer_printf(out, " of %s", wording->module);
}

/* The op as a script calls it, in the form that returns its result. */
static void write_function(const struct wording *wording, struct buffer *out) {
    const char *name =
        wording->op + (text_starts_with(wording->op, "aten::") ? strlen("aten::") : 0);
    buffer_append(out, name, strlen(name) - text_ends_with(name, "_"));
}

static void fill_in(const char *sentence, const struct wording *wording, struct buffer *out) {
    const struct {
        const char *mark, *text;
        void (*write)(const struct wording *, struct buffer *);
    } blanks[] = {
        {"{op}", .text = wording->op},
        {"{device}", .text = wording->device},
        {"{low}", .text = wording->low},
        {"{low_in_code}", .text = low_in_code(wording)},
        {"{module}", .text = wording->module ? wording->module : "it"},
        {"{autocast}", .text = frameworks[wording->framework].autocast},
        {"{to_fp32}", .text = in_paddle(wording) ? ".astype(\"float32\")" : ".float()"},
        {"{dtype}", .text = dtype_names[wording->dtype]},
        {"{bf16}", .text = in_paddle(wording) ? "\"bfloat16\"" : "torch.bfloat16"},
        {"{weights_to_fp32}",
         .text = in_paddle(wording) ? "model.to(dtype=\"float32\")" : "model.float()"},
        {"{probing}",
         .text = in_paddle(wording)
                     ? "`--probe always`, or if it is static with `FLAGS_check_nan_inf=1`,"
                     : "`--probe always`"},
        {"{with_scaler}",
         .text = strcmp(wording->low, "fp16") == 0 ? " with a gradient scaler" : ""},
        {"{region_off}", .write = write_region_off},
        {"{op_in_phase}", .write = write_op_in_phase},
        {"{at_step}", .write = write_at_step},
        {"{since_step}", .write = write_since_step},
        {"{of_module}", .write = write_of_module},
        {"{function}", .write = write_function},
        {"{lower}", .write = write_lowering},
        {"{region}", .write = write_region},
        {"{obstacles}", .write = write_obstacles},
        {"{sizes}", .write = write_sizes},
        {"{multiple}", .write = write_multiple},
        {"{paddings}", .write = write_paddings},
    };
    while (*sentence) {
        size_t i = 0;
        while (i < COUNT_OF(blanks) && !text_starts_with(sentence, blanks[i].mark))
            i++;
        if (i == COUNT_OF(blanks)) {
            buffer_append(out, sentence++, 1);
            continue;
        }
        if (blanks[i].write)
            blanks[i].write(wording, out);
        else
            buffer_append_text(out, blanks[i].text);
        sentence += strlen(blanks[i].mark);
    }
}

void wording_add_detail(struct wording *wording, uint32_t detail) {
    uint32_t *details = wording->details;
    size_t at = 0;
    while (at < WORDING_DETAILS_MAX - 1 && details[at] && details[at] != detail)
        at++;
    details[at] = details[at] ? details[at] : detail;
}

static const char *keep_sentence(struct run *run, const char *sentence,
                                 const struct wording *wording) {
    SCOPED(buffer) text = {0};
    fill_in(or_else(sentence, ""), wording, &text);
    return run_keep_buffer(run, &text);
}

void finding_explain(struct run *run, struct finding *finding, const struct wording *wording) {
    enum reason reason = reason_or_unknown(finding->reason);
    const char *why = NULL, *what = NULL;
    for (size_t i = 0; i < COUNT_OF(sentences); i++) {
        if (sentences[i].reason != reason ||
            (sentences[i].applies && !sentences[i].applies(wording)))
            continue;
        why = why ? why : sentences[i].cause;
        what = what ? what : sentences[i].advice;
    }
    finding->cause = keep_sentence(run, why, wording);
    finding->advice = keep_sentence(run, what, wording);
}
