#include "client/secrets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

#define MASK "***"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NAME_CHARACTERS WORD_CHARACTERS "-."

/* A name suggests a secret if it holds one of the first anywhere, or its last word is one of the
 * second. So --hf-token does, and --tokenizer, --max-tokens and --key-dim do not. */
static const char *const telling_parts[] = {"secret",     "password",  "passwd",  "passphrase",
                                            "credential", "apikey",    "api_key", "api-key",
                                            "access_key", "access-key"};
static const char telling_last_words[] = "token key auth authorization pass pwd pw pat sig "
                                         "signature cookie hftoken authtoken accesstoken";

static const char *const token_prefixes[] = {"hf_",         "sk-",  "ghp_",      "gho_",   "ghs_",
                                             "github_pat_", "AKIA", "ASIA",      "glpat-", "xox",
                                             "eyJ",         "AIza", "wandb_v1_", "dapi"};
enum { TOKEN_LENGTH_MIN = 20, TOKEN_RUN_MIN = 16 };

static bool suggests_secret(const char *name, size_t length) {
    char lower[128];
    size_t used = 0, last_word = 0;
    for (size_t i = length < sizeof lower ? 0 : length - sizeof lower + 1; i < length; i++) {
        unsigned char c = (unsigned char)name[i];
        if (!isalnum(c))
            last_word = used + 1;
        else if (i > 0 && isupper(c) && islower((unsigned char)name[i - 1]))
            last_word = used;
        lower[used++] = (char)tolower(c);
    }
    lower[used] = '\0';
    for (size_t i = 0; i < COUNT_OF(telling_parts); i++)
        if (strstr(lower, telling_parts[i]))
            return true;
    return text_in_list(lower + last_word, used - last_word, telling_last_words);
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
    return name[0] == '-' && !text_starts_with(after + blanks, "--") ? blanks : 0;
}

/* At "://": the length of "user:password" before the host, or 0. */
static size_t credentials_length(const char *authority) {
    const char *at_sign = memrchr(authority, '@', strcspn(authority, " \t\n\"'"));
    size_t length = at_sign ? (size_t)(at_sign - authority) : 0;
    /* An '@' after a '/' is usually in the path, unless a password holds that '/'. */
    size_t before_slash = strcspn(authority, "/");
    return before_slash < length && !memchr(authority, ':', before_slash) ? 0 : length;
}

static void mask_inside(struct buffer *out, const char *argument) {
    for (const char *at = argument; *at;) {
        size_t length = strspn(at, NAME_CHARACTERS), hidden = 0;
        if (text_starts_with(at, "://")) {
            length = strlen("://");
            hidden = credentials_length(at + length);
        } else if (!length) {
            length = 1;
        } else if (looks_like_token(at, length)) {
            hidden = length;
            length = 0;
        } else if (suggests_secret(at, length) && separator_length(at, at + length)) {
            /* When the argument is one assignment, the value is all the rest, spaces included. */
            bool whole = at == argument + strspn(argument, "+") && at[length] == '=';
            length += separator_length(at, at + length);
            hidden = whole ? strlen(at + length) : value_length(at + length);
        }
        buffer_append(out, at, length);
        if (hidden)
            buffer_append_text(out, MASK);
        at += length + hidden;
    }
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

static bool is_secret_option(const char *argument) {
    size_t length = strspn(argument, NAME_CHARACTERS);
    return argument[0] == '-' && !argument[length] && suggests_secret(argument, length);
}

void secrets_mask_command(struct buffer *out, const char *const *argv) {
    struct buffer masked = {0};
    for (size_t i = 0; argv[i]; i++) {
        const char *argument = argv[i];
        buffer_append_text(out, i ? " " : "");
        if (i && is_secret_option(argv[i - 1]) && !text_starts_with(argument, "--")) {
            buffer_append_text(out, MASK);
            continue;
        }
        buffer_clear(&masked);
        mask_inside(&masked, argument);
        bool plain = *argument && !argument[strspn(argument, NAME_CHARACTERS "/=:,+@%")];
        append_quoted(out, buffer_text(&masked), !plain);
        out->failed |= masked.failed;
    }
    buffer_free(&masked);
}
