#include "common/document/parse.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

static const char DIGITS[] = "0123456789";

static size_t line_of(const char *text, const char *place) {
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

/* Checks what cJSON does not, and tells a cut text from a wrong one. */
static int scan(const char *text, bool *is_closed, struct error *error) {
    bool in_string = false, escaped = false;
    ptrdiff_t depth = 0;
    for (const char *at = text; *at;) {
        uint32_t code;
        size_t length = utf8_decode(at, &code);
        if (!length && in_string && strnlen(at, 4) < 4 && !strchr(at, '"'))
            break; /* cut within a character */
        if (!length)
            return fail(error, EINVAL, "line %zu is not UTF-8", line_of(text, at));
        if (escaped && text_starts_with(at, "u0000"))
            return fail(error, EINVAL, "line %zu has a NUL character", line_of(text, at));
        if (code == '"' && !escaped)
            in_string = !in_string;
        if (!in_string)
            depth += (code == '{' || code == '[') - (code == '}' || code == ']');
        escaped = in_string && !escaped && code == '\\';
        at += length;
    }
    *is_closed = depth <= 0;
    return 0;
}

/* `text` is valid JSON, from a place outside its strings. */
static const char *find_number(const char *text) {
    for (; *(text += strcspn(text, "\"-0123456789")) == '"'; text++)
        for (text++; *text != '"'; text++)
            text += *text == '\\';
    return text;
}

/* cJSON also takes 01, 1. and -.5, which must not be printed as they were written. */
static bool is_strict_number(const char *number) {
    number += *number == '-';
    size_t whole = strspn(number, DIGITS);
    bool has_bare_point = number[whole] == '.' && !strspn(number + whole + 1, DIGITS);
    return (whole == 1 || (whole > 1 && *number != '0')) && !has_bare_point;
}

/* The tree has its numbers in the order of the text, and `*rest` keeps pace. */
static int keep_digits(cJSON *item, const char **rest) {
    for (cJSON *child = item->child; child; child = child->next)
        if (keep_digits(child, rest))
            return -ENOMEM;
    if (!cJSON_IsNumber(item))
        return 0;
    const char *number = find_number(*rest);
    size_t length = strspn(number, "0123456789+-.eE");
    *rest = number + length;
    if (!is_strict_number(number))
        return 0;
    if (!(item->valuestring = cJSON_malloc(length + 1)))
        return -ENOMEM;
    memcpy(item->valuestring, number, length);
    item->valuestring[length] = '\0';
    item->type = cJSON_Raw;
    return 0;
}

int json_parse_exact(const char *text, cJSON **root, struct error *error) {
    *root = NULL;
    bool is_closed;
    int result = scan(text, &is_closed, error);
    if (result)
        return result;
    const char *end = text;
    *root = cJSON_ParseWithOpts(text, &end, true);
    if (!*root && !is_closed)
        return fail(error, EINVAL,
                    "it is cut short, or lacks a bracket: the JSON breaks at line %zu",
                    line_of(text, end));
    if (!*root)
        return fail(error, EINVAL, "line %zu is not valid JSON", line_of(text, end));
    if (!keep_digits(*root, &text))
        return 0;
    cJSON_Delete(*root);
    *root = NULL;
    return fail(error, ENOMEM, "out of memory");
}
