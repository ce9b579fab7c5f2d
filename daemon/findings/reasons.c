#include "daemon/findings/reasons.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

#define PERCENT 0.01
#define ANY_REAL_WORK (0.1 * PERCENT)

const struct reason_rule reason_rules[REASON_COUNT] = {
    [REASON_UNKNOWN] =
        {
            .least_with_flops = 1 * PERCENT,
            .reach = REACH_MODULE,
            .cause = "{op} ran in fp32, and ampprof did not see why.",
            .advice = "Check the dtypes of its inputs, and that it runs inside {autocast}.",
        },
    [REASON_NO_AUTOCAST] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .reach = REACH_MODULE,
            .cause = "{op} ran in fp32 because it was called outside any {autocast} region.",
            .advice = "Move the call inside {autocast}, unless it needs fp32.",
        },
    [REASON_WRONG_DEVICE] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .reach = REACH_MODULE,
            .without_amp = ALWAYS,
            .cause = "{op} ran in fp32 on {device}, because the {autocast} region around it is for "
                     "another type of device.",
            .advice = "Pass \"{device}\" to {autocast} as its device type, or move the work to the "
                      "device that it names.",
            .paddle_cause =
                "{op} ran in fp32 on {device}, where auto_cast has no effect in eager mode.",
            .paddle_advice = "Run it on a GPU, an XPU or a custom device.",
        },
    [REASON_OTHER_THREAD] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .reach = REACH_MODULE,
            .without_amp = ALWAYS,
            .cause = "{op} ran in fp32 on a thread that never entered {autocast}, although "
                     "another did.",
            .advice = "Enter {autocast} inside that thread: each thread has its own setting.",
        },
    [REASON_AUTOCAST_DISABLED] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .reach = REACH_LINE,
            .without_amp = ALWAYS,
            .cause =
                "{op} ran in fp32 inside a region that turns {autocast} off, which is often on "
                "purpose.",
            .advice = "If it does not need fp32, move it out of the enabled=False region.",
            .paddle_advice = "If it does not need fp32, move it out of the enable=False region.",
        },
    [REASON_IN_PLACE] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .without_amp = ALWAYS,
            .cause = "{op} ran in fp32 because {autocast} skips ops that work in place or are "
                     "given out=.",
            .advice = "Use the form that returns its result, or cast the operands to {low}.",
        },
    [REASON_FP64] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .least_without_flops = 1 * PERCENT,
            .without_amp = IF_AMP_WAS_ENTERED,
            .cause = "fp64 enters at {op}, and {autocast} leaves the fp64 work after it as it is.",
            .advice = "Convert the fp64 input to fp32 where it is made; NumPy's arrays are fp64 by "
                      "default.",
        },
    [REASON_EXPLICIT_CAST] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .least_without_flops = 0.5 * PERCENT,
            .cause = "The code casts a low-precision tensor up to fp32 with {op}.",
            .advice = "Drop the cast if {low} is precise enough there, or cast only the part that "
                      "needs fp32.",
        },
    [REASON_PROMOTION] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .least_without_flops = 5 * PERCENT,
            .cause = "{op} met an fp32 operand and a low-precision one, so its result and the work "
                     "after it are fp32.",
            .advice = "Cast the fp32 operand, or the result, to {low} if that is precise enough.",
        },
    [REASON_ATTENTION_FALLBACK] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .least_without_flops = 1 * PERCENT,
            .cause = "Attention on {device} took the math backend, which computes in fp32.",
            .advice = "Use arguments that a fused backend takes: dropout on a CPU, a mask or the "
                      "head size can rule them out.",
        },
    [REASON_RECAST] =
        {
            .least_without_flops = 1 * PERCENT,
            .cause = "The same fp32 weight is cast to {low} again on each call.",
            .advice = "Store the weight in {low} if it is frozen, or cast it once and reuse the "
                      "copy.",
        },
    [REASON_UNALIGNED] =
        {
            .least_with_flops = 5 * PERCENT,
            .cause = "{op} has a dimension of {size}, which is not a multiple of 8, so a GPU may "
                     "pick a slower kernel for it.",
            .advice = "Pad that dimension to a multiple of 8.",
        },
    [REASON_TF32_OFF] =
        {
            .least_with_flops = 1 * PERCENT,
            .cause = "{op} ran fp32 kernels without Tensor Cores on a GPU that has TF32.",
            .advice = "Set {setting} if TF32's precision is enough.",
            .paddle_advice = "Turn Paddle's TF32 flags on and leave NVIDIA_TF32_OVERRIDE unset, if "
                             "TF32's precision is enough.",
        },
    [REASON_NO_KERNEL] =
        {
            .least_with_flops = ANY_REAL_WORK,
            .least_without_flops = 5 * PERCENT,
            .cause = "{op} ran in fp32 because the framework has no {low} kernel for it on "
                     "{device}.",
            .advice = "Use an op, a dtype or a build of the framework that has such a kernel.",
        },
};

void reason_phrase(const char *sentence, const struct wording *wording, struct buffer *out) {
    char size[16];
    snprintf(size, sizeof size, "%" PRIu32, wording->size);
    const struct {
        const char *mark, *text;
    } blanks[] = {
        {"{op}", wording->op},
        {"{device}", wording->device},
        {"{low}", wording->low},
        {"{size}", size},
        {"{autocast}", wording->is_paddle ? "auto_cast" : "autocast"},
        {"{setting}", wording->op_class == CLASS_CONV
                          ? "torch.backends.cudnn.allow_tf32 = True"
                          : "torch.backends.cuda.matmul.allow_tf32 = True"},
    };
    while (*sentence) {
        size_t i = 0;
        while (i < COUNT_OF(blanks) && !text_starts_with(sentence, blanks[i].mark))
            i++;
        if (i == COUNT_OF(blanks)) {
            buffer_append(out, sentence++, 1);
            continue;
        }
        buffer_append_text(out, blanks[i].text);
        sentence += strlen(blanks[i].mark);
    }
}
