#include "common/base/text.h"

#include <errno.h>
#include <string.h>

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *text_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int text_compare_leading(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool text_in_list(const char *word, size_t length, const char *words) {
    while (*words) {
        size_t span = strcspn(words, " ");
        if (span == length && length > 0 && memcmp(words, word, length) == 0)
            return true;
        words += span + (words[span] == ' ');
    }
    return false;
}

bool text_is_among(const char *word, const char *words) {
    return text_in_list(word, strlen(word), words);
}

bool text_differs_by_a_bit(const char *a, const char *b) {
    int bits = 0;
    for (; *a && *b && bits < 2; a++, b++)
        bits += __builtin_popcount((unsigned char)(*a ^ *b));
    return bits == 1 && !*a && !*b;
}

int text_to_number(const char *text, int64_t max, int64_t *number) {
    int64_t value = 0;
    if (!*text)
        return -EINVAL;
    for (; *text; text++) {
        int digit = *text - '0';
        if (digit < 0 || digit > 9)
            return -EINVAL;
        if (value > max / 10 || value * 10 > max - digit)
            return -ERANGE;
        value = value * 10 + digit;
    }
    *number = value;
    return 0;
}

size_t utf8_decode(const char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    *code &= 0x7Fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3Fu);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < smallest[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

bool utf8_is_valid(const char *text) {
    uint32_t code;
    for (size_t length; *text; text += length)
        if (!(length = utf8_decode(text, &code)))
            return false;
    return true;
}

size_t utf8_copy(char *copy, size_t size, const char *text) {
    static const char replacement[] = "\xEF\xBF\xBD";
    size_t used = 0;
    while (*text) {
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        size_t written = length ? length : sizeof replacement - 1;
        if (used + written >= size)
            break;
        memcpy(copy + used, length ? text : replacement, written);
        used += written;
        text += length ? length : 1;
    }
    copy[used] = '\0';
    return used;
}
