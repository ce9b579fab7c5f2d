/* Kinds of ASCII characters, and texts in any letter case. Unlike ctype.h and strcasecmp, these do
 * not go by the job's locale, in which "I" may not be the capital of "i". Any thread. */
#ifndef COMMON_BASE_ASCII_H
#define COMMON_BASE_ASCII_H

#include <stdbool.h>
#include <string.h>

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_small(char c) {
    return c >= 'a' && c <= 'z';
}

static inline bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

static inline bool is_letter(char c) {
    return is_small(c) || is_capital(c);
}

static inline bool is_letter_or_digit(char c) {
    return is_letter(c) || is_digit(c);
}

static inline bool is_punctuation(char c) {
    return c > ' ' && c <= '~' && !is_letter_or_digit(c);
}

static inline int small_letter(char c) {
    return is_capital(c) ? c - 'A' + 'a' : c;
}

/* Whether `text` starts with the first `length` bytes of `part`, in any letter case. */
static inline bool starts_in_any_case(const char *text, const char *part, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (small_letter(text[i]) != small_letter(part[i]))
            return false;
    return true;
}

static inline bool holds_in_any_case(const char *text, const char *part) {
    for (const size_t length = strlen(part); *text; text++)
        if (starts_in_any_case(text, part, length))
            return true;
    return false;
}

#endif
