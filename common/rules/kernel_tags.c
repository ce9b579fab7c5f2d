/* The readers of kernel_dtypes.h for names that spell a dtype in letters, and not as a C++ type. */
#include <string.h>

#include "common/base/ascii.h"
#include "common/base/text.h"
#include "common/rules/kernel_dtypes.h"

/* Longer tags come before those that they start with. Those with no dtype are stepped over: the
 * types of block scales, and what joins tags. */
static const struct {
    const char *text;
    enum dtype dtype;
} tags[] = {
    {"fp8e4nv", DTYPE_FP8},   {"fp8e4b8", DTYPE_FP8},    {"fp8e4b15", DTYPE_FP8},
    {"fp8e5b16", DTYPE_FP8},  {"fp8e5", DTYPE_FP8},      {"fp8KVCache", DTYPE_UNKNOWN},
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
    {"mx", DTYPE_UNKNOWN},    {"x", DTYPE_UNKNOWN},
};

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

enum dtype dtype_from_tag(const char *name) {
    enum dtype first = next_tag(&name);
    return first == DTYPE_FP32 && strstr(name, "tf32") ? DTYPE_TF32 : first;
}

enum dtype dtype_from_xmma(const char *name) {
    bool is_half = strstr(name, "hmma_fp32") || strstr(name, "hgmma_fp32");
    return is_half ? DTYPE_FP16 : dtype_from_tag(name);
}

static bool is_below_16_bits(enum dtype dtype) {
    return dtype_bits[dtype] && dtype_bits[dtype] < 16;
}

enum dtype dtype_from_narrowest_tag(const char *name) {
    enum dtype found = DTYPE_UNKNOWN;
    for (enum dtype dtype; (dtype = next_tag(&name)) != DTYPE_UNKNOWN;) {
        if (is_below_16_bits(found))
            found = is_below_16_bits(dtype) ? dtype_of_product(found, dtype) : found;
        else if (found == DTYPE_UNKNOWN || is_below_16_bits(dtype) ||
                 (dtype_is_low_precision(dtype) && !dtype_is_low_precision(found)))
            found = dtype;
    }
    return found;
}

enum dtype dtype_from_output_then_operands(const char *name) {
    enum dtype output = next_tag(&name), left = next_tag(&name), right = next_tag(&name);
    /* A matrix instruction may round fp32 to tf32. */
    if (left == DTYPE_FP32)
        return DTYPE_UNKNOWN;
    return left == DTYPE_UNKNOWN ? output : dtype_of_product(left, right);
}

/* The tag after `letter`, as in "afp8" or "wfp4". */
static enum dtype marked_operand(const char *name, char letter) {
    for (const char *at = name; (at = strchr(at, letter)); at++) {
        enum dtype dtype = DTYPE_UNKNOWN;
        const char *tag = at + 1 + (text_starts_with(at + 1, "mx") ? strlen("mx") : 0);
        if ((at == name || !is_small(at[-1])) && tag_at(tag, &dtype) && dtype_bits[dtype])
            return dtype;
    }
    return DTYPE_UNKNOWN;
}

unsigned activation_bits(const char *name) {
    for (const char *at = name; (at = strchr(at, 'a')); at++) {
        size_t digits = strspn(at + 1, "0123456789");
        const char *weights = at + 1 + digits + (at[1 + digits] == '_'), *before = at;
        while (before > name && is_digit(before[-1]))
            before--;
        bool follows_weights = before < at && before > name && before[-1] == 'w';
        bool leads_weights = (at == name || !is_small(at[-1])) && weights[0] == 'w' &&
                             (is_digit(weights[1]) || text_starts_with(weights + 1, "fp"));
        if (digits && digits <= 2 && (follows_weights || leads_weights))
            return (unsigned)(digits == 1 ? at[1] - '0' : (at[1] - '0') * 10 + at[2] - '0');
    }
    return 0;
}

/* The one dtype of this width that is spelled out, or of any if `bits` is 0. Tags such as "s8" or
 * "half" do not count: in a name of no known scheme, they can mean anything. */
static enum dtype lone_tag(const char *name, unsigned bits) {
    static const struct {
        const char *text;
        enum dtype dtype;
    } spelled_out[] = {{"bf16", DTYPE_BF16}, {"bfloat16", DTYPE_BF16}, {"fp16", DTYPE_FP16},
                       {"fp32", DTYPE_FP32}, {"fp64", DTYPE_FP64},     {"fp8", DTYPE_FP8},
                       {"fp4", DTYPE_FP4},   {"int8", DTYPE_INT8},     {"int4", DTYPE_OTHER}};
    enum dtype found = DTYPE_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(spelled_out); i++) {
        enum dtype dtype = spelled_out[i].dtype;
        if (!holds_in_any_case(name, spelled_out[i].text) || (bits && dtype_bits[dtype] != bits))
            continue;
        if (found != DTYPE_UNKNOWN && found != dtype)
            return DTYPE_UNKNOWN;
        found = dtype;
    }
    return found == DTYPE_OTHER ? DTYPE_UNKNOWN : found;
}

static bool is_plain(const char *name) {
    return !strchr(name, '<') && !text_starts_with(name, "_Z");
}

enum dtype dtype_from_data(const char *name) {
    enum dtype type = dtype_from_first_type(name);
    if (type != DTYPE_UNKNOWN || !is_plain(name) || strstr(name, "to_"))
        return type;
    /* Without a product, a narrower tag is that of what it writes. */
    enum dtype tag = lone_tag(name, 0);
    return is_below_16_bits(tag) ? DTYPE_UNKNOWN : tag;
}

static enum dtype dtype_of_any_product(const char *name, enum dtype otherwise) {
    enum dtype type = dtype_from_first_type(name), activations = marked_operand(name, 'a');
    unsigned bits = activation_bits(name);
    if (bits)
        return dtype_bits[type] == bits ? type : lone_tag(name, bits);
    if (type != DTYPE_UNKNOWN)
        return type;
    return activations == DTYPE_UNKNOWN ? otherwise
                                        : dtype_of_product(activations, marked_operand(name, 'w'));
}

enum dtype dtype_from_product(const char *name) {
    return dtype_of_any_product(name, is_plain(name) ? lone_tag(name, 0) : DTYPE_UNKNOWN);
}

enum dtype dtype_from_aiter_product(const char *name) {
    return dtype_of_any_product(name, dtype_from_narrowest_tag(name));
}

/* A word such as "s16816gemm": a letter for the accumulator, and then perhaps the shape of a Tensor
 * Core instruction and the type to which the inputs are rounded. */
struct routine {
    char letter;
    bool has_shape;
    bool lists_operands; /* CUTLASS 3 gives both before the output */
    enum dtype rounded_to;
    const char *end;
};

static bool read_routine(const char *word, struct routine *routine) {
    word += word[0] == 'g' && (word[1] == 'c' || word[1] == 'z'); /* Gauss's complex product */
    if (!*word || !strchr("hsdicz", *word))
        return false;
    size_t shape = strspn(word + 1, "0123456789x");
    *routine = (struct routine){*word, shape > 0,
                                memchr(word, 'x', 1 + shape), /* only CUTLASS 3 writes shapes so */
                                DTYPE_UNKNOWN, word + 1 + shape};
    routine->end += tag_at(routine->end, &routine->rounded_to);
    size_t length = strspn(routine->end, "abcdefghijklmnopqrstuvwxyz2");
    bool is_routine = text_in_list(routine->end, length,
                                   "gemm spgemm gemv cudnn fprop dgrad wgrad syrk syr2k herk her2k "
                                   "symm hemm trmm trsm");
    routine->end += length;
    return is_routine || routine->lists_operands;
}

static enum dtype dtype_of_routine(const struct routine *routine) {
    if (routine->letter == 'c' || routine->letter == 'z')
        return DTYPE_OTHER;
    if (routine->rounded_to != DTYPE_UNKNOWN)
        return routine->rounded_to;
    const char *rest = routine->end;
    enum dtype left = next_tag(&rest), right = next_tag(&rest);
    if (left != DTYPE_UNKNOWN && left != DTYPE_FP32)
        return routine->lists_operands ? dtype_of_product(left, right) : left;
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
    if (strcspn(code, "_") == 5)
        dtype = dtype_of_product(dtype, dtype_of_nvjet_letter(code[1]));
    return dtype == DTYPE_FP32 && strstr(code, "tf32") ? DTYPE_TF32 : dtype;
}

enum { TENSILE_TYPES_MAX = 4 };

/* Reads a field such as "F8BS". Returns how many types it has, or 0 if it holds anything else. */
static size_t read_tensile_types(const char *field, enum dtype types[TENSILE_TYPES_MAX]) {
    static const struct {
        const char *code;
        enum dtype dtype;
    } codes[] = {{"F8N", DTYPE_FP8},   {"B8N", DTYPE_FP8},  {"F8", DTYPE_FP8},  {"B8", DTYPE_FP8},
                 {"F6", DTYPE_OTHER},  {"B6", DTYPE_OTHER}, {"F4", DTYPE_FP4},  {"I8", DTYPE_INT8},
                 {"4xi8", DTYPE_INT8}, {"I4", DTYPE_OTHER}, {"I", DTYPE_OTHER}, {"H", DTYPE_FP16},
                 {"B", DTYPE_BF16},    {"S", DTYPE_FP32},   {"D", DTYPE_FP64},  {"C", DTYPE_OTHER},
                 {"Z", DTYPE_OTHER}};
    size_t count = 0;
    while (*field && *field != '_') {
        size_t i = 0;
        while (i < COUNT_OF(codes) && !text_starts_with(field, codes[i].code))
            i++;
        if (i == COUNT_OF(codes) || count == TENSILE_TYPES_MAX)
            return 0;
        types[count++] = codes[i].dtype;
        field += strlen(codes[i].code);
    }
    return count;
}

static const char *next_field(const char *field) {
    field += strcspn(field, "_");
    return field + (*field == '_');
}

/* After the indices of the output and of each operand come the types: the operands', the output's
 * and the accumulator's, as in "BBS". Operands that differ are both given, in that field or in one
 * before it. In older names, the letters after the first type are flags. */
enum dtype dtype_from_tensile(const char *name) {
    const char *field = strstr(name, "Cij");
    enum dtype types[TENSILE_TYPES_MAX], next[TENSILE_TYPES_MAX];
    if (!field)
        return DTYPE_UNKNOWN;
    do
        field = next_field(field);
    while ((*field == 'A' || *field == 'B') && is_small(field[1]));
    size_t count = read_tensile_types(field, types);
    if (!count)
        return DTYPE_UNKNOWN;
    if (types[0] == DTYPE_FP32 && strstr(field, "_MX_"))
        return DTYPE_TF32;
    bool has_both = count == 4 || (count == 2 && read_tensile_types(next_field(field), next) > 2);
    if (!has_both)
        return types[0];
    /* fp6 lies between fp4 and fp8, and has no dtype of its own. */
    if (types[0] == DTYPE_OTHER || types[1] == DTYPE_OTHER) {
        enum dtype rest = types[types[0] == DTYPE_OTHER];
        return rest == DTYPE_FP4 ? DTYPE_OTHER : rest;
    }
    return dtype_of_product(types[0], types[1]);
}
