/* Kinds of ASCII characters. Unlike ctype.h, these do not go by the job's locale. Any thread. */
#ifndef COMMON_BASE_ASCII_H
#define COMMON_BASE_ASCII_H

#include <stdbool.h>

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_small(char c) {
    return c >= 'a' && c <= 'z';
}

static inline bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

static inline int small_letter(char c) {
    return is_capital(c) ? c - 'A' + 'a' : c;
}

#endif
