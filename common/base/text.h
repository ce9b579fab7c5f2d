/* String helpers. They ignore the locale, allocate nothing and share no state. */
#ifndef COMMON_BASE_TEXT_H
#define COMMON_BASE_TEXT_H

#include "common/base/base.h"

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

static inline const char *or_else(const char *text, const char *otherwise) {
    return text ? text : otherwise;
}

/* What follows the last slash, or all of `path` if it has none. */
const char *text_file_name(const char *path);

/* For qsort and its kin: orders strings, or structs whose first member is one. */
int text_compare_leading(const void *a, const void *b);

/* Whether `word`, `length` bytes long, is one of the space-separated `words`. */
bool text_in_list(const char *word, size_t length, const char *words);

/* The same for a whole string. */
bool text_is_among(const char *word, const char *words);

/* Whether one flipped bit turns one text into the other. */
bool text_differs_by_a_bit(const char *a, const char *b);

/* Reads a decimal number from 0 to `max`, with nothing around it. */
int text_to_number(const char *text, int64_t max, int64_t *number);

/* The length of the UTF-8 character at `text`, whose code goes to `code`; 0 if it is malformed. */
size_t utf8_decode(const char *text, uint32_t *code);
bool utf8_is_valid(const char *text);

/* Copies as many whole characters as fit in `size` bytes with the NUL, and writes U+FFFD for each
 * malformed byte. Returns the copy's length. */
size_t utf8_copy(char *copy, size_t size, const char *text);

#endif
