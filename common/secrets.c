#include "common/secrets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "common/token.h"

#define MASK "***"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NAME_CHARACTERS WORD_CHARACTERS "-."

/* Names are compared in lower case, without separators or a trailing number. One surely names a
 * secret if it holds one of the first list. It suggests one if it ends with one of the second, or
 * its last word is in the third. So --hf-token and PGPASS do, and --tokenizer, --max-tokens and
 * --key-dim do not. */
static const char *const sure_parts[] = {
    "secret",     "password", "passwd",   "passphrase",  "credential", "apikey",     "accesskey",
    "privatekey", "hftoken",  "apitoken", "accesstoken", "tokenvalue", "authheader", "webhook"};
static const char *const telling_ends[] = {
    "token", "key", "pass", "pwd", "auth", "jwt", "bearer", "cookie", "authorization", "signature"};
static const char telling_last_words[] = "pw pat sig";

/* The next word after one of these is a secret, as in `wandb login KEY`. */
static const char introducers[] = "login Bearer bearer";

enum suspicion { HARMLESS, SUGGESTIVE, SURE };

static const char *const token_prefixes[] = {"hf_",         "sk-",  "ghp_",      "gho_",   "ghs_",
                                             "github_pat_", "AKIA", "ASIA",      "glpat-", "xox",
                                             "eyJ",         "AIza", "wandb_v1_", "dapi"};
enum { TOKEN_LENGTH_MIN = 20, TOKEN_RUN_MIN = 16 };

static enum suspicion judge_name(const char *name, size_t length) {
    char letters[128];
    size_t used = 0, last_word = 0;
    while (length && !isalpha((unsigned char)name[length - 1]))
        length--;
    for (size_t i = length < sizeof letters ? 0 : length - sizeof letters + 1; i < length; i++) {
        unsigned char c = (unsigned char)name[i];
        if (!isalnum(c) || (i > 0 && isupper(c) && islower((unsigned char)name[i - 1])))
            last_word = used;
        if (isalnum(c))
            letters[used++] = (char)tolower(c);
    }
    letters[used] = '\0';
    for (size_t i = 0; i < COUNT_OF(sure_parts); i++)
        if (strstr(letters, sure_parts[i]))
            return SURE;
    for (size_t i = 0; i < COUNT_OF(telling_ends); i++)
        if (text_ends_with(letters, telling_ends[i]))
            return SUGGESTIVE;
    return text_in_list(letters + last_word, used - last_word, telling_last_words) ? SUGGESTIVE
                                                                                   : HARMLESS;
}

/* A known prefix and a long run of letters and digits; hf_finetune_script.py has no such run. */
static bool looks_like_token(const char *text, size_t length) {
    size_t run = 0, longest = 0;
    for (size_t i = 0; i < length; i++) {
        run = isalnum((unsigned char)text[i]) ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    for (size_t i = 0; i < COUNT_OF(token_prefixes); i++)
        if (text_starts_with(text, token_prefixes[i]))
            return length >= TOKEN_LENGTH_MIN && longest >= TOKEN_RUN_MIN;
    return false;
}

/* The length of a value inside a longer text: up to a separator that is not in quotes. */
static size_t value_length(const char *text) {
    const char *at = text;
    if (*at == '[' && strchr(at, ']'))
        return (size_t)(strchr(at, ']') + 1 - text);
    if (strncasecmp(at, "bearer ", 7) == 0 || strncasecmp(at, "basic ", 6) == 0 ||
        strncasecmp(at, "token ", 6) == 0)
        at = strchr(at, ' ') + 1;
    for (char quote = 0; *at && (quote || !strchr(" \t\n;&|", *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == quote && strchr(",})", at[1]))
            return (size_t)(at + 1 - text);
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
    return (size_t)(at - text);
}

/* The length of what stands between a name and its value, or 0 if no value follows. */
static size_t separator_length(const char *name, const char *after) {
    const char *at = after + strspn(after, "\"']\\");
    at += strspn(at, " ");
    if ((*at == '=' || *at == ':') && !text_starts_with(at, "://"))
        return (size_t)(at + 1 - after) + strspn(at + 1, " ");
    size_t blanks = strspn(after, " \t\n\\");
    bool takes_value = name[0] == '-' || text_in_list(name, (size_t)(after - name), introducers);
    return takes_value && !text_starts_with(after + blanks, "--") ? blanks : 0;
}

/* At "://": the length of "user:password" before the host, or 0. */
static size_t credentials_length(const char *authority) {
    const char *at_sign = memrchr(authority, '@', strcspn(authority, " \t\n\"'"));
    size_t length = at_sign ? (size_t)(at_sign - authority) : 0;
    /* An '@' after a '/' is usually in the path, unless a password holds that '/'. */
    size_t before_slash = strcspn(authority, "/");
    return before_slash < length && !memchr(authority, ':', before_slash) ? 0 : length;
}

/* At the name in "bob:password@host": the length of the password, or 0. */
static size_t password_length(const char *after_name) {
    size_t length = after_name[0] == ':' ? strcspn(after_name + 1, " \t\n/@:") : 0;
    return length && after_name[1 + length] == '@' ? length : 0;
}

/* Masks the values of names that are at least as suspicious as `least`. */
static void mask_inside(struct buffer *out, const char *argument, enum suspicion least) {
    bool in_doubt_mask = least == SUGGESTIVE;
    for (const char *at = argument; *at;) {
        size_t length = strspn(at, NAME_CHARACTERS), hidden = 0;
        bool telling = judge_name(at, length) >= least ||
                       (in_doubt_mask && text_in_list(at, length, introducers));
        if (text_starts_with(at, "://")) {
            length = strlen("://");
            hidden = credentials_length(at + length);
        } else if (!length) {
            length = 1;
        } else if (looks_like_token(at, length)) {
            hidden = length;
            length = 0;
        } else if (telling && separator_length(at, at + length)) {
            /* When the argument is one assignment or one header, the value is all the rest. */
            bool whole = at == argument + strspn(argument, "+") && strchr("=:", at[length]);
            length += separator_length(at, at + length);
            hidden = whole ? strlen(at + length) : value_length(at + length);
        } else if (in_doubt_mask && (hidden = password_length(at + length))) {
            length++;
        }
        buffer_append(out, at, length);
        if (hidden)
            buffer_append_text(out, MASK);
        at += length + hidden;
    }
}

/* ampprof's own token is known, whatever its shape and whatever names it. */
static void mask_own_token(struct buffer *text, size_t start) {
    struct token token;
    token_read(&token, NULL);
    size_t length = strlen(token.text), mask = strlen(MASK);
    if (length < mask || text->size == start)
        return;
    for (char *found = text->data + start; (found = strstr(found, token.text)); found += mask) {
        memmove(found + mask, found + length, strlen(found + length) + 1);
        memset(found, MASK[0], mask);
        text->size -= length - mask;
    }
}

void secrets_mask_tag(struct buffer *out, const char *key, const char *value) {
    size_t start = out->size;
    if (judge_name(key, strlen(key)) == SURE)
        buffer_append_text(out, MASK);
    else
        mask_inside(out, value, SURE);
    mask_own_token(out, start);
}

static void append_quoted(struct buffer *out, const char *text, bool needs_quotes) {
    if (!needs_quotes) {
        buffer_append_text(out, text);
        return;
    }
    buffer_append_text(out, "'");
    for (; *text; text++)
        buffer_append(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_append_text(out, "'");
}

static bool announces_secret(const char *previous, const char *argument) {
    size_t length = strspn(previous, NAME_CHARACTERS);
    if (previous[length] || text_starts_with(argument, "--"))
        return false;
    return (previous[0] == '-' && judge_name(previous, length) != HARMLESS) ||
           text_in_list(previous, length, introducers) ||
           (text_in_list(previous, length, "-u --user") && strchr(argument, ':'));
}

void secrets_mask_command(struct buffer *out, const char *const *argv) {
    struct buffer masked = {0};
    for (size_t i = 0; argv[i]; i++) {
        const char *argument = argv[i];
        buffer_append_text(out, i ? " " : "");
        if (i && announces_secret(argv[i - 1], argument)) {
            buffer_append_text(out, MASK);
            continue;
        }
        buffer_clear(&masked);
        mask_inside(&masked, argument, SUGGESTIVE);
        mask_own_token(&masked, 0);
        bool plain = *argument && !argument[strspn(argument, NAME_CHARACTERS "/=:,+@%")];
        append_quoted(out, buffer_text(&masked), !plain);
        out->failed |= masked.failed;
    }
    buffer_free(&masked);
}
