#include "common/base/user_spelling.h"

#include <errno.h>
#include <string.h>

#include "common/base/ascii.h"

/* clang-format off */
static const struct {
    const char *name, *other;
} spellings[] = {
    {"markdown", "md"},
    {"cuda", "gpu"},       {"gpu", "cuda"},            {"flops", "flop"},
    {"fp64", "float64"},   {"fp64", "double"},         {"fp32", "float32"}, {"fp32", "float"},
    {"fp16", "float16"},   {"fp16", "half"},           {"bf16", "bfloat16"},
    {"fp8", "float8"},     {"fp4", "float4"},          {"tf32", "tensorfloat32"},
    {"off", "0"},          {"off", "no"},              {"off", "false"},
};

/* Python's ways to a dtype or an op, the longest first, with the namespace that each stands for. */
static const struct python_prefix {
    const char *text, *op_namespace;
} python_prefixes[] = {
    {"torch.ops.", NULL},          {"torch.nn.functional.", "aten"}, {"torch.Tensor.", "aten"},
    {"torch.", "aten"},            {"paddle.nn.functional.", ""},    {"paddle._C_ops.", ""},
    {"paddle.", ""},               {"pd_op.", ""},                   {"F.", NULL},
};
/* clang-format on */

static int fold(char letter) {
    return letter == '-' ? '_' : small_letter(letter);
}

/* What follows the first `length` bytes of `name` in `typed`, or NULL if it starts otherwise. */
static const char *after(const char *typed, const char *name, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (fold(typed[i]) != fold(name[i]))
            return NULL;
    return typed + length;
}

static bool is_alike(const char *typed, const char *name) {
    return after(typed, name, strlen(name) + 1);
}

bool typed_starts_with(const char *typed, const char *prefix) {
    return after(typed, prefix, strlen(prefix));
}

bool typed_ends_with(const char *typed, const char *ending) {
    size_t length = strlen(typed);
    return length >= strlen(ending) && is_alike(typed + length - strlen(ending), ending);
}

/* Moves past the prefix, if there is one, and returns the namespace that it stands for, if any. */
static const char *skip_python_prefix(const char **typed) {
    for (size_t i = 0; i < COUNT_OF(python_prefixes); i++) {
        if (typed_starts_with(*typed, python_prefixes[i].text)) {
            *typed += strlen(python_prefixes[i].text);
            return python_prefixes[i].op_namespace;
        }
    }
    return NULL;
}

bool typed_is(const char *typed, const char *name) {
    if (!typed || is_alike(typed, name))
        return typed;
    skip_python_prefix(&typed);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(spellings[i].name, name) == 0 && is_alike(typed, spellings[i].other))
            return true;
    return is_alike(typed, name);
}

int typed_find(const char *const *names, size_t count, const char *typed) {
    for (size_t i = 0; i < count; i++)
        if (typed_is(typed, names[i]))
            return (int)i;
    return -ENOENT;
}

/* Runs count an op's overloads together, so "addmm.out" means "addmm". */
static bool names_overload_of(const char *typed, const char *bare) {
    const char *rest = after(typed, bare, strlen(bare));
    return rest && (!*rest || (*rest == '.' && rest[1] && !strpbrk(rest + 1, ".:")));
}

enum op_fit typed_op_fit(const char *typed, const char *op) {
    if (is_alike(typed, op))
        return strcmp(typed, op) == 0 ? OP_FIT_EXACT : OP_FIT_WHOLE;
    const char *separator = strstr(op, "::"), *bare = separator ? separator + 2 : op;
    size_t namespace_length = separator ? (size_t)(separator - op) : 0;
    const char *implied = skip_python_prefix(&typed);

    const char *rest = separator ? after(typed, op, namespace_length) : NULL;
    size_t marks = !rest ? 0 : *rest == '.' ? 1 : strspn(rest, ":");
    if (marks && names_overload_of(rest + marks, bare))
        return OP_FIT_QUALIFIED;
    if (!names_overload_of(typed, bare))
        return OP_FIT_NONE;
    if (!implied)
        return OP_FIT_BARE;
    bool is_implied = strlen(implied) == namespace_length && after(op, implied, namespace_length);
    return is_implied ? OP_FIT_QUALIFIED : OP_FIT_NONE;
}
