#include "client/trace/repair_json.h"

#include <string.h>

#include "common/base/ascii.h"
#include "common/base/text.h"

static bool is_escape(const char *backslash) {
    if (backslash[1] != 'u')
        return backslash[1] && strchr("\"\\/bfnrt", backslash[1]);
    return strspn(backslash + 2, "0123456789abcdefABCDEF") >= 4;
}

static bool is_of_number(char byte) {
    return is_digit(byte) || byte == '.' || byte == 'e' || byte == 'E';
}

/* A memory copy that took no time has a bandwidth of inf. */
static void repair_number(char *text) {
    static const char *const words[] = {"inf", "nan", "NaN", "N/A", "Infinity"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_starts_with(text, words[i])) {
            memset(text, ' ', strlen(words[i]));
            text[0] = '0';
        }
    }
}

size_t json_repair(struct json_repair *repair, char *text, size_t size, bool is_last) {
    size_t end = is_last ? size : size > REPAIR_LOOKAHEAD ? size - REPAIR_LOOKAHEAD : 0, at = 0;
    size_t token_start = 0;
    bool in_string = repair->in_string;
    for (; at < end; at++) {
        unsigned char byte = (unsigned char)text[at];
        if (byte == '"') {
            in_string = !in_string;
            token_start = at + 1;
        } else if (!in_string) {
            if (byte == 'i' || byte == 'n' || byte == 'I' || byte == 'N')
                repair_number(text + at);
        } else if (byte < ' ') {
            text[at] = ' ';
        } else if (byte == '\\') {
            if (is_escape(text + at))
                at++;
            else
                text[at] = '/'; /* as in a Windows path */
        }
    }
    if (!in_string)
        for (token_start = at; token_start && is_of_number(text[token_start - 1]);)
            token_start--;
    repair->unfinished = token_start ? at - token_start : repair->unfinished + at;
    repair->in_string = in_string;
    return at;
}
