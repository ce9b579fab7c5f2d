#include "common/rules/name_hints.h"

#include <string.h>

#include "common/base/ascii.h"

static const char products[] =
    "gemm gemv matmul mm bmm linear dense proj projection conv convolution attn attention fmha "
    "sdpa mlp ffn expert lora lstm gru rnn scan mamba ssm";
static const char other_work[] =
    "norm layernorm rmsnorm rms entropy loss kldiv jsd softmax rope rotary glu swiglu geglu gelu "
    "silu relu swish sigmoid activation dropout bias add mul quant quantize dequant dequantize "
    "cast convert copy transpose embedding permute unpermute topk sort gather scatter reduce "
    "dispatch combine adam adamw optimizer";

/* As on both sides of the "Norm" in "RMSNormFunction" and of the "conv" in "causal_conv1d". */
static bool is_between_words(const char *name, const char *at) {
    if (at == name || !is_letter(at[-1]))
        return true;
    return is_capital(*at) ? is_small(at[-1]) || is_small(at[1]) : !is_small(*at);
}

/* A word may be in the plural, and "gemm" may follow the letter of a dtype, as in "hgemm". */
static bool has_any(const char *name, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        for (const char *at = name; *at; at++)
            if (starts_in_any_case(at, words, length) &&
                (is_between_words(name, at) || strncmp(words, "gem", 3) == 0) &&
                is_between_words(name, at + length + (at[length] == 's')))
                return true;
    }
    return false;
}

enum name_hint name_hint(const char *name) {
    return has_any(name, products)     ? NAME_TELLS_PRODUCT
           : has_any(name, other_work) ? NAME_TELLS_OTHER_WORK
                                       : NAME_TELLS_NOTHING;
}
