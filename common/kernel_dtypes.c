#include "common/kernel_dtypes.h"

#include <string.h>

#include "common/kernel_symbol.h"
#include "common/text.h"

static const struct {
    enum dtype dtype;
    const char *names;
} floating_types[] = {
    {DTYPE_FP32, "float float4"},
    {DTYPE_FP64, "double"},
    {DTYPE_FP16, "Half half half2 __half __half2 __half_raw half_t float16 float16_t _Float16"},
    {DTYPE_BF16, "BFloat16 __nv_bfloat16 __nv_bfloat162 nv_bfloat16 bfloat16 bfloat16_t __bf16"},
    {DTYPE_TF32, "tfloat32_t"},
    {DTYPE_FP8, "Float8_e4m3fn Float8_e4m3fnuz Float8_e5m2 Float8_e5m2fnuz Float8_e8m0fnu "
                "float8_e4m3fn float8_e5m2 float_e4m3_t float_e5m2_t __nv_fp8_e4m3 __nv_fp8_e5m2 "
                "__nv_fp8x2_e4m3 __nv_fp8x2_e5m2 __nv_fp8x4_e4m3 __nv_fp8x4_e5m2"},
    {DTYPE_FP4, "Float4_e2m1fn_x2 float_e2m1_t __nv_fp4_e2m1 __nv_fp4x2_e2m1"},
    {DTYPE_OTHER, "complex Complex float2 double2 cuComplex cuDoubleComplex"},
};

struct symbol_types {
    enum dtype first, first_narrow;
    bool has_integer;
    bool leads_with_char, leads_with_short; /* as a template's argument, before any floating type */
};

static enum dtype floating_type(const struct symbol_word *word) {
    for (size_t i = 0; i < COUNT_OF(floating_types); i++)
        if (text_in_list(word->text, word->length, floating_types[i].names))
            return floating_types[i].dtype;
    return DTYPE_UNKNOWN;
}

static struct symbol_types read_types(const char *name) {
    struct symbol_types types = {.first = DTYPE_UNKNOWN, .first_narrow = DTYPE_UNKNOWN};
    struct symbol_reader reader;
    struct symbol_word word;
    symbol_start(&reader, name);
    while (types.first_narrow == DTYPE_UNKNOWN && symbol_next(&reader, &word)) {
        /* A number that is passed by value is a setting, such as an epsilon, and no data. */
        if (word.is_parameter && !word.is_pointee)
            continue;
        enum dtype dtype = floating_type(&word);
        if (types.first == DTYPE_UNKNOWN)
            types.first = dtype;
        if (dtype_is_low_precision(dtype) || dtype == DTYPE_TF32)
            types.first_narrow = dtype;
        if (word.is_parameter || word.is_pointee)
            continue;
        types.has_integer |= text_in_list(word.text, word.length, "bool char short int long");
        if (types.first == DTYPE_UNKNOWN) {
            types.leads_with_char |= text_in_list(word.text, word.length, "char");
            types.leads_with_short |= text_in_list(word.text, word.length, "short");
        }
    }
    return types;
}

enum dtype dtype_from_first_type(const char *name) {
    struct symbol_types types = read_types(name);
    /* Some keep fp16 in a uint16_t, and their floats are then scales. */
    return types.leads_with_short && types.first == DTYPE_FP32 ? DTYPE_UNKNOWN : types.first;
}

enum dtype dtype_from_any_type(const char *name) {
    struct symbol_types types = read_types(name);
    return types.first == DTYPE_UNKNOWN && types.has_integer ? DTYPE_OTHER : types.first;
}

enum dtype dtype_from_operand_type(const char *name) {
    struct symbol_types types = read_types(name);
    if (types.first_narrow != DTYPE_UNKNOWN)
        return types.first_narrow;
    /* Beside a tag such as fp8, a float is a scale. */
    enum dtype tag = dtype_from_narrowest_tag(name);
    return dtype_is_low_precision(tag) || types.first == DTYPE_UNKNOWN ? tag : types.first;
}

enum dtype dtype_from_tensor_core_operand(const char *name) {
    if (read_types(name).leads_with_char)
        return DTYPE_INT8;
    enum dtype dtype = dtype_from_operand_type(name);
    /* FastF32 is three tf32 products that together are as exact as one in fp32. */
    return dtype == DTYPE_FP32 && !strstr(name, "FastF32") ? DTYPE_TF32 : dtype;
}

/* Longer tags come before those that they start with. The types of block scales have no dtype. */
static const struct {
    const char *text;
    enum dtype dtype;
} tags[] = {
    {"bfloat16", DTYPE_BF16}, {"bf16", DTYPE_BF16},      {"tf32", DTYPE_TF32},
    {"float16", DTYPE_FP16},  {"fp16", DTYPE_FP16},      {"f16", DTYPE_FP16},
    {"half", DTYPE_FP16},     {"float", DTYPE_FP32},     {"fp32", DTYPE_FP32},
    {"f32", DTYPE_FP32},      {"double", DTYPE_FP64},    {"fp64", DTYPE_FP64},
    {"f64", DTYPE_FP64},      {"e4m3", DTYPE_FP8},       {"e5m2", DTYPE_FP8},
    {"fp8", DTYPE_FP8},       {"f8", DTYPE_FP8},         {"e2m1", DTYPE_FP4},
    {"nvfp4", DTYPE_FP4},     {"fp4", DTYPE_FP4},        {"f4", DTYPE_FP4},
    {"int8", DTYPE_INT8},     {"uint8", DTYPE_INT8},     {"i8", DTYPE_INT8},
    {"s8", DTYPE_INT8},       {"u8", DTYPE_INT8},        {"cf16", DTYPE_OTHER},
    {"cbf16", DTYPE_OTHER},   {"ci8", DTYPE_OTHER},      {"cp32", DTYPE_OTHER},
    {"cp64", DTYPE_OTHER},    {"cf32", DTYPE_OTHER},     {"cf64", DTYPE_OTHER},
    {"i32", DTYPE_OTHER},     {"u32", DTYPE_OTHER},      {"i64", DTYPE_OTHER},
    {"u64", DTYPE_OTHER},     {"int32", DTYPE_OTHER},    {"uint32", DTYPE_OTHER},
    {"int64", DTYPE_OTHER},   {"uint64", DTYPE_OTHER},   {"s4", DTYPE_OTHER},
    {"u4", DTYPE_OTHER},      {"f6", DTYPE_OTHER},       {"e2m3", DTYPE_OTHER},
    {"e3m2", DTYPE_OTHER},    {"ue4m3x", DTYPE_UNKNOWN}, {"ue8m0x", DTYPE_UNKNOWN},
    {"mx", DTYPE_UNKNOWN},
};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_small(char c) {
    return c >= 'a' && c <= 'z';
}

static bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

/* The length of the tag at `text`, which may start with a capital; 0 if there is none. */
static size_t tag_at(const char *text, enum dtype *dtype) {
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        size_t length = strlen(tags[i].text);
        if ((text[0] | ('a' - 'A')) == tags[i].text[0] &&
            strncmp(text + 1, tags[i].text + 1, length - 1) == 0) {
            *dtype = tags[i].dtype;
            return length;
        }
    }
    return 0;
}

/* Reads the next tag and moves past it. A tag starts a word, or follows another as in "f16f32". One
 * that starts with "fp" is unmistakable anywhere. */
static enum dtype next_tag(const char **at) {
    bool starts_word = true;
    while (**at) {
        const char *text = *at;
        enum dtype dtype = DTYPE_UNKNOWN;
        size_t length = starts_word || is_capital(*text) || text_starts_with(text, "fp")
                            ? tag_at(text, &dtype)
                            : 0;
        *at += length ? length : 1;
        if (dtype != DTYPE_UNKNOWN)
            return dtype;
        starts_word = length || !(is_small(*text) || is_capital(*text) || is_digit(*text));
    }
    return DTYPE_UNKNOWN;
}

static bool mixes_fp8_and_fp4(enum dtype a, enum dtype b) {
    return (a == DTYPE_FP8 && b == DTYPE_FP4) || (a == DTYPE_FP4 && b == DTYPE_FP8);
}

enum dtype dtype_from_tag(const char *name) {
    enum dtype first = next_tag(&name);
    return first == DTYPE_FP32 && strstr(name, "tf32") ? DTYPE_TF32 : first;
}

enum dtype dtype_from_xmma(const char *name) {
    bool is_half = strstr(name, "hmma_fp32") || strstr(name, "hgmma_fp32");
    return is_half ? DTYPE_FP16 : dtype_from_tag(name);
}

enum dtype dtype_from_narrowest_tag(const char *name) {
    enum dtype narrowest = DTYPE_UNKNOWN;
    for (enum dtype dtype; (dtype = next_tag(&name)) != DTYPE_UNKNOWN;) {
        if (mixes_fp8_and_fp4(dtype, narrowest))
            return DTYPE_OTHER;
        bool is_narrow = dtype_is_low_precision(dtype) || dtype == DTYPE_INT8;
        if (narrowest == DTYPE_UNKNOWN ||
            (is_narrow && (!dtype_is_low_precision(narrowest) || dtype > DTYPE_FP16)))
            narrowest = dtype;
    }
    return narrowest;
}

/* A word such as "s16816gemm": a letter for the accumulator, and then perhaps the shape of a Tensor
 * Core instruction and the type to which the inputs are rounded. */
struct routine {
    char letter;
    bool has_shape;
    enum dtype rounded_to;
    const char *end;
};

static bool read_routine(const char *word, struct routine *routine) {
    word += word[0] == 'g' && (word[1] == 'c' || word[1] == 'z'); /* Gauss's complex product */
    if (!*word || !strchr("hsdicz", *word))
        return false;
    size_t shape = strspn(word + 1, "0123456789x");
    *routine = (struct routine){*word, shape > 0, DTYPE_UNKNOWN, word + 1 + shape};
    routine->end += tag_at(routine->end, &routine->rounded_to);
    size_t length = strspn(routine->end, "abcdefghijklmnopqrstuvwxyz2");
    bool is_routine = text_in_list(routine->end, length,
                                   "gemm spgemm gemv cudnn fprop dgrad wgrad syrk syr2k herk her2k "
                                   "symm hemm trmm trsm");
    routine->end += length;
    return is_routine || memchr(word, 'x', 1 + shape); /* only CUTLASS 3 writes shapes so */
}

static enum dtype dtype_of_routine(const struct routine *routine) {
    if (routine->letter == 'c' || routine->letter == 'z')
        return DTYPE_OTHER;
    if (routine->rounded_to != DTYPE_UNKNOWN)
        return routine->rounded_to;
    const char *rest = routine->end;
    enum dtype left = next_tag(&rest), right = next_tag(&rest);
    /* Only block-scaled names are sure to give both operands before the output. */
    if (strstr(routine->end, "_ue") && mixes_fp8_and_fp4(left, right))
        return DTYPE_OTHER;
    if (left != DTYPE_UNKNOWN && left != DTYPE_FP32)
        return left;
    switch (routine->letter) {
    case 'h':
        return DTYPE_FP16;
    case 'd':
        return DTYPE_FP64;
    case 'i':
        return DTYPE_INT8;
    default:
        return routine->has_shape ? DTYPE_TF32 : DTYPE_FP32;
    }
}

enum dtype dtype_from_routine(const char *name) {
    struct routine routine;
    if (read_routine(name, &routine))
        return dtype_of_routine(&routine);
    for (const char *at = name; (at = strchr(at, '_')); at++)
        if (read_routine(at + 1, &routine))
            return dtype_of_routine(&routine);
    return dtype_from_tag(name);
}

static enum dtype dtype_of_nvjet_letter(char letter) {
    static const char letters[] = "dshtqrob";
    static const enum dtype dtypes[] = {DTYPE_FP64, DTYPE_FP32, DTYPE_FP16, DTYPE_BF16,
                                        DTYPE_FP8,  DTYPE_FP8,  DTYPE_FP4,  DTYPE_INT8};
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? dtypes[found - letters] : DTYPE_UNKNOWN;
}

/* Three letters are the inputs, the accumulator and the output. Five start with the two inputs. */
enum dtype dtype_from_nvjet_code(const char *name) {
    const char *code = strstr(name, "nvjet_");
    if (!code)
        return DTYPE_UNKNOWN;
    code += strlen("nvjet_");
    if (text_starts_with(code, "sm") && is_digit(code[2]) && strchr(code, '_'))
        code = strchr(code, '_') + 1;
    enum dtype dtype = dtype_of_nvjet_letter(code[0]);
    if (strcspn(code, "_") == 5 && mixes_fp8_and_fp4(dtype, dtype_of_nvjet_letter(code[1])))
        return DTYPE_OTHER;
    return dtype == DTYPE_FP32 && strstr(code, "tf32") ? DTYPE_TF32 : dtype;
}
