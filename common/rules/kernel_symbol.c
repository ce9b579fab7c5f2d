/* Mangling follows the Itanium C++ ABI. */
#include "common/rules/kernel_symbol.h"

#include <string.h>

#include "common/base/ascii.h"
#include "common/base/text.h"

enum { FUNCTION = 'Z', NESTED_NAME = 'N', LITERAL = 'L', LAMBDA = 'U', EXPRESSION = 'X' };

static const char digits[] = "0123456789";
static const char identifier_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

static const struct {
    const char *code, *name;
} builtins[] = {{"f", "float"},
                {"d", "double"},
                {"i", "int"},
                {"j", "int"},
                {"l", "long"},
                {"m", "long"},
                {"x", "long"},
                {"y", "long"},
                {"s", "short"},
                {"t", "short"},
                {"b", "bool"},
                {"a", "char"},
                {"h", "char"},
                {"c", "char"},
                {"Dh", "half"},
                {"DF16_", "half"},
                {"DF16b", "bfloat16"},
                /* ROCm's libraries keep fp8 and tf32 in _BitInt(8) and _BitInt(19). */
                {"DB8_", "fp8_t"},
                {"DU8_", "fp8_t"},
                {"DU19_", "tfloat32_t"}};

void symbol_start(struct symbol_reader *reader, const char *symbol) {
    bool is_mangled = text_starts_with(symbol, "_Z");
    *reader = (struct symbol_reader){.at = symbol + (is_mangled ? 2 : 0),
                                     .is_mangled = is_mangled,
                                     .depth = 1,
                                     .levels[1].kind = FUNCTION};
}

static bool next_demangled(struct symbol_reader *reader, struct symbol_word *word) {
    for (; *reader->at; reader->at++) {
        size_t length = strspn(reader->at, identifier_characters);
        if (length) {
            const char *rest = reader->at + length;
            rest += text_starts_with(rest, " const") ? strlen(" const") : 0;
            *word = (struct symbol_word){reader->at, length, reader->parameters_depth > 0,
                                         rest[strspn(rest, " ")] == '*'};
            reader->after_lambda = text_starts_with(reader->at, "lambda");
            reader->at += length;
            return true;
        }
        if (*reader->at == '(' && (reader->parameters_depth || !reader->after_lambda))
            reader->parameters_depth++;
        else if (*reader->at == ')' && reader->parameters_depth)
            reader->parameters_depth--;
    }
    return false;
}

static void skip_past(struct symbol_reader *reader, const char *end) {
    reader->at += strcspn(reader->at, end);
    reader->at += *reader->at != '\0';
}

static void open_level(struct symbol_reader *reader, char kind, size_t code_length) {
    reader->at += code_length;
    reader->after_pointer &= kind == NESTED_NAME;
    if (reader->depth + 1 < SYMBOL_DEPTH_MAX)
        reader->levels[++reader->depth] = (struct symbol_level){.kind = kind};
    else
        reader->at = "";
}

static void close_level(struct symbol_reader *reader) {
    reader->at++;
    reader->after_pointer = false;
    if (reader->levels[reader->depth].kind == LAMBDA)
        skip_past(reader, "_");
    if (reader->parameters_depth == reader->depth)
        reader->parameters_depth = 0;
    reader->depth -= reader->depth > 1;
}

/* Takes one piece of syntax that names no type. */
static void skip_syntax(struct symbol_reader *reader, struct symbol_level *level) {
    const char *at = reader->at;
    bool expects_name = level->kind == NESTED_NAME || (level->kind == FUNCTION && !level->has_name);
    if (text_starts_with(at, "L_Z")) {
        open_level(reader, FUNCTION, strlen("L_Z"));
    } else if (text_starts_with(at, "Ul")) {
        open_level(reader, LAMBDA, 2);
    } else if (text_starts_with(at, "Dt") || text_starts_with(at, "DT")) {
        open_level(reader, EXPRESSION, 2);
    } else if (strchr("NIJXZF", *at) || (*at == LITERAL && !expects_name)) {
        level->has_name |= *at == NESTED_NAME;
        open_level(reader, *at, 1);
    } else if (strchr("SD", *at) && is_small(at[1])) {
        reader->at += 2; /* an abbreviation, such as St for std:: */
    } else if (strchr("STA", *at)) {
        level->has_name = true;
        reader->after_pointer &= level->kind == NESTED_NAME;
        skip_past(reader, "_"); /* a back-reference, or an array's size */
    } else {
        reader->after_pointer = *at == 'P' || (reader->after_pointer && *at == 'K');
        reader->at++;
    }
}

static bool take_identifier(struct symbol_reader *reader, struct symbol_word *word) {
    size_t count = strspn(reader->at, digits), length = 0;
    for (size_t i = 0; i < count && length < SIZE_MAX / 10; i++)
        length = length * 10 + (size_t)(reader->at[i] - '0');
    word->text = reader->at + count;
    word->length = strnlen(word->text, length);
    reader->at = word->text + word->length;
    return count > 0;
}

static bool take_builtin(struct symbol_reader *reader, struct symbol_word *word) {
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (text_starts_with(reader->at, builtins[i].code)) {
            reader->at += strlen(builtins[i].code);
            word->text = builtins[i].name;
            word->length = strlen(word->text);
            return true;
        }
    }
    return false;
}

static bool next_mangled(struct symbol_reader *reader, struct symbol_word *word) {
    while (*reader->at) {
        struct symbol_level *level = &reader->levels[reader->depth];
        if (level->kind == LITERAL && level->has_name)
            reader->at += strcspn(reader->at, "E");
        if (*reader->at == 'E') {
            close_level(reader);
            continue;
        }
        if (level->kind == FUNCTION && level->has_name && *reader->at != 'I' &&
            !reader->parameters_depth)
            reader->parameters_depth = reader->depth;
        /* In names and expressions, small letters spell operators. */
        bool has_types = level->kind != NESTED_NAME && level->kind != EXPRESSION;
        if (take_identifier(reader, word) || (has_types && take_builtin(reader, word))) {
            word->is_parameter = reader->parameters_depth > 0;
            word->is_pointee = reader->after_pointer;
            reader->after_pointer &= level->kind == NESTED_NAME;
            level->has_name = true;
            if (level->kind != LITERAL)
                return true;
        } else if (*reader->at) {
            skip_syntax(reader, level);
        }
    }
    return false;
}

bool symbol_next(struct symbol_reader *reader, struct symbol_word *word) {
    return reader->is_mangled ? next_mangled(reader, word) : next_demangled(reader, word);
}
