#include "client/trace/mend.h"

#include <string.h>

#include "common/text.h"

static bool is_escape(const char *backslash) {
    if (backslash[1] != 'u')
        return backslash[1] && strchr("\"\\/bfnrt", backslash[1]);
    return strspn(backslash + 2, "0123456789abcdefABCDEF") >= 4;
}

/* A memory copy that took no time has a bandwidth of inf. */
static void mend_number(char *text) {
    static const char *const words[] = {"inf", "nan", "NaN", "N/A", "Infinity"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_starts_with(text, words[i])) {
            memset(text, ' ', strlen(words[i]));
            text[0] = '0';
        }
    }
}

size_t mend(struct mender *mender, char *text, size_t size, bool is_last) {
    size_t end = is_last ? size : size > MEND_LOOKAHEAD ? size - MEND_LOOKAHEAD : 0, at = 0;
    bool in_string = mender->in_string;
    for (; at < end; at++) {
        unsigned char byte = (unsigned char)text[at];
        if (byte == '"') {
            in_string = !in_string;
        } else if (!in_string) {
            if (byte == 'i' || byte == 'n' || byte == 'I' || byte == 'N')
                mend_number(text + at);
        } else if (byte < ' ') {
            text[at] = ' ';
        } else if (byte == '\\') {
            if (is_escape(text + at))
                at++;
            else
                text[at] = '/'; /* as in a Windows path */
        }
    }
    mender->in_string = in_string;
    return at;
}
