#include "common/run/kernel_label.h"

#include <string.h>

#include "common/base/ascii.h"
#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/rules/kernel_symbol.h"

static const char launchers[] =
    "elementwise_kernel vectorized_elementwise_kernel unrolled_elementwise_kernel "
    "index_elementwise_kernel reduce_kernel multi_tensor_apply_kernel "
    "kentry trampoline_kernel elementwise_kernel_manual_unroll VectorizedElementwiseKernel "
    "VectorizedBroadcastKernel";

static const char fillers[] =
    "Kernel Kernel2 device_kernel void const unsigned signed bool char short int long float double "
    "true false type enable_if Half "
    "BFloat16 float16 bfloat16 gpu_kernel_impl gpu_kernel_impl_nocast gpu_index_kernel ReduceOp "
    "func_wrapper_t TensorListMetadata BinaryFunctor AUnaryFunctor BUnaryFunctor";

static bool next_telling_word(struct symbol_reader *reader, struct symbol_word *word) {
    while (symbol_next(reader, word)) {
        const char *rest = word->text + word->length;
        /* "gemvx::kernel" is told by its namespace. */
        bool is_namespace = (*rest == ':' || is_digit(*rest)) &&
                            !text_starts_with(rest, "::kernel<") &&
                            !text_starts_with(rest, "6kernelI");
        if (!word->is_parameter && !is_namespace && !is_digit(word->text[0]) &&
            !text_in_list(word->text, word->length, fillers))
            return true;
    }
    return false;
}

static void shorten_symbol(const char *name, struct buffer *out) {
    /* A return type can be a long condition. */
    const char *after_type = strstr(name, ">::type ");
    struct symbol_reader reader;
    struct symbol_word word;
    symbol_start(&reader,
                 after_type && text_starts_with(name, "std::enable_if") ? after_type : name);
    if (!next_telling_word(&reader, &word))
        return;
    buffer_append(out, word.text, word.length);
    if (text_in_list(word.text, word.length, launchers) && next_telling_word(&reader, &word))
        buffer_printf(out, "<%.*s>", (int)word.length, word.text);
}

struct kernel_label label_kernel(const char *name) {
    static const char ellipsis[] = "...";
    SCOPED(buffer) short_name = {0};
    if (text_starts_with(name, "_Z") || strpbrk(name, "<("))
        shorten_symbol(name, &short_name);
    const char *text = short_name.size ? buffer_text(&short_name) : name;
    struct kernel_label label;
    if (utf8_copy(label.text, sizeof label.text, text) < strlen(text)) {
        size_t length = utf8_copy(label.text, sizeof label.text - strlen(ellipsis), text);
        memcpy(label.text + length, ellipsis, sizeof ellipsis);
    }
    return label;
}
