#include "common/secrets/secret_syntax.h"

#include "common/base/ascii.h"
#include "common/base/user_spelling.h"

#define AFTER_QUOTE SECRET_BLANKS ",;&|)]}"

enum { SAMPLE_MAX = 160, PASSWORD_MAX = 256, PEM_TITLE_MAX = 48, GAP_MAX = 64 };

static size_t count_among(const char *text, const char *characters) {
    size_t count = 0;
    while (count < GAP_MAX && is_among(text[count], characters))
        count++;
    return count;
}

size_t secret_separator_length(const char *after) {
    if (typed_starts_with(after, "%3D"))
        return strlen("%3D");
    const char *at = after + count_among(after, SECRET_QUOTES "]\\");
    const char *sign = at + count_among(at, " \t");
    if (!is_among(*sign, "=:") || text_starts_with(sign, "://") || text_starts_with(sign, "::"))
        return 0;
    bool is_spaced = sign > after || *sign == ':';
    at = sign + 1 + (is_spaced && is_among(sign[1], "=>"));
    /* In a shell, TOKEN= gives an empty value. */
    return (size_t)(at - after) + (is_spaced ? count_among(at, SECRET_BLANKS) : 0);
}

/* Of the quote that opens here, with the backslashes that escape it; or 0. */
static size_t quote_length(const char *at) {
    size_t escapes = count_among(at, "\\");
    return is_among(at[escapes], SECRET_QUOTES) ? escapes + 1 : 0;
}

static const char *skip_quoted(const char *at) {
    const struct span quote = {at, quote_length(at)};
    for (at += quote.length; *at && strncmp(at, quote.at, quote.length) != 0;) {
        size_t escapes = strspn(at, "\\");
        /* In single quotes, a shell takes a backslash as it is. */
        if (escapes && *quote.at == '\'' && at[escapes] == '\'' &&
            (!at[escapes + 1] || is_among(at[escapes + 1], SECRET_BLANKS)))
            return at + escapes + 1;
        at += escapes + (at[escapes] && (!escapes || escapes % 2));
    }
    return *at ? at + quote.length : at;
}

static const char *skip_brackets(const char *at) {
    for (size_t depth = 0; *at;) {
        depth += is_among(*at, "([{");
        if (is_among(*at, ")]}") && --depth == 0)
            return at + 1;
        at = quote_length(at) ? skip_quoted(at) : at + 1;
    }
    return at;
}

static bool ends_here(const char *at) {
    return !*at || is_among(*at, AFTER_QUOTE);
}

static const char *skip_until(const char *value, const char *ends) {
    const char *at = value;
    while (*at && !is_among(*at, ends)) {
        size_t quote = quote_length(at);
        if (quote && at > value && ends_here(at + quote) && !is_among(at[-1], "= "))
            break; /* it closes a quote that opened before the value */
        if (quote || (at == value && is_among(*at, "([{"))) {
            bool is_whole = at == value || is_among(at[-1], SECRET_QUOTES " ");
            at = quote ? skip_quoted(at) : skip_brackets(at);
            if (text_starts_with(at, " + "))
                at += strlen(" + "); /* as in "Bearer " + "text" */
            else if (is_whole && ends_here(at))
                break;
        } else {
            at += *at == '\\' && at[1] ? 2 : 1;
        }
    }
    return at;
}

static size_t scheme_length(const char *value) {
    static const char *const schemes[] = {"bearer ", "basic ", "token "};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (typed_starts_with(value, schemes[i]))
            return strlen(schemes[i]);
    return 0;
}

size_t secret_value_length(const char *value, enum reach reach, size_t indent) {
    if (reach == REACH_ALL)
        return strlen(value);
    const char *at = value + scheme_length(value);
    if (reach <= REACH_WORD) {
        const char *ends = reach == REACH_ITEM ? SECRET_BLANKS ";&|,)]}" : SECRET_BLANKS ";&|";
        return (size_t)(skip_until(at, ends) - value);
    }
    if (reach == REACH_FIELD || quote_length(at))
        at = skip_until(at, "\n");
    if (reach == REACH_LINE)
        at = strchrnul(at, '\n');
    while (*at == '\n' && strspn(at + 1, " \t") > indent)
        at = strchrnul(at + 1, '\n');
    return (size_t)(at - value);
}

struct span secret_value_sample(const char *value, enum reach reach) {
    size_t quote = quote_length(value), length = 0;
    const char *at = value + quote, ends_of_quote[] = {*(at - (quote > 0)), '\0'};
    const char *ends = quote                ? ends_of_quote
                       : reach == REACH_ALL ? ""
                       : *at == '['         ? SECRET_BLANKS ";&,)}"
                                            : SECRET_BLANKS ";&,)]}" SECRET_QUOTES;
    if (!quote && reach != REACH_ALL)
        length = scheme_length(at);
    while (length < SAMPLE_MAX && at[length] && !is_among(at[length], ends))
        length++;
    while (length && at[length] && at[length - 1] == '\\')
        length--;
    /* An empty sample would pass for an empty value, as at the start of """text""". */
    return (struct span){at, length || ends_here(at + (quote > 0) * quote) ? length : 1};
}

static bool is_digest(const char *at_sign) {
    return text_starts_with(at_sign, "@sha256:");
}

size_t secret_credentials_length(struct span scheme, const char *authority) {
    const char *slash = NULL, *at_sign = NULL, *at = authority;
    for (; *at && !is_among(*at, SECRET_BLANKS "\"") && !text_starts_with(at, "://"); at++) {
        if (*at == '/' && !slash) {
            slash = at;
            if (at_sign)
                break;
        }
        if (*at == '@' && !is_digest(at))
            at_sign = at;
    }
    if (!at_sign)
        return 0;
    const struct span credentials = {authority, (size_t)(at_sign - authority)};
    bool is_in_path = slash && slash < at_sign;
    const char *colon =
        memchr(authority, ':', (size_t)((is_in_path ? slash : at_sign) - authority));
    if (!colon) {
        /* Elsewhere a token can stand in the user's place. */
        bool is_account = span_in(scheme, "ssh sftp scp rsync abfs abfss wasb wasbs oci") ||
                          span_in(credentials, "git");
        return is_in_path || is_account ? 0 : credentials.length;
    }
    /* An '@' after a '/' is in the path, unless a password holds that '/'. */
    bool is_port = *authority == '[' || is_among(colon[1 + strspn(colon + 1, "0123456789")], "/',");
    return is_in_path && is_port ? 0 : credentials.length;
}

size_t secret_password_length(const char *password) {
    size_t length = 0;
    bool has_slash = false;
    for (size_t i = 0; i < PASSWORD_MAX && password[i]; i++) {
        if (is_among(password[i], SECRET_BLANKS SECRET_QUOTES) ||
            text_starts_with(password + i, "://"))
            break;
        if (password[i] == '/' && (length || !i))
            break;
        has_slash |= password[i] == '/';
        if (password[i] != '@' || is_digest(password + i))
            continue;
        /* Not a host: recall@10, pass@k, llama:8b@v2, org/model@main. */
        struct span host = {password + i + 1,
                            count_among(password + i + 1, SECRET_NAME_CHARACTERS)};
        size_t dots = 0;
        for (size_t k = 0; k < host.length; k++)
            dots += host.at[k] == '.';
        bool is_number = is_digit(host.at[*host.at == 'v']);
        if (is_number ? dots == 3
                      : *host.at == '[' || dots ||
                            (!has_slash && host.length &&
                             !span_in(host, "k main master latest best HEAD")))
            length = i;
    }
    return length;
}

bool secret_is_webhook(struct span name) {
    return text_starts_with(name.at, "hooks.") || text_starts_with(name.at, "webhook.") ||
           span_in(name,
                   "hook hooks webhook webhooks webhookb2 webhook-test IncomingWebhook trigger "
                   "hc-ping.com ntfy.sh");
}

size_t secret_private_key_length(const char *text) {
    if (!text_starts_with(text, "-----BEGIN ") ||
        !memmem(text, strnlen(text, PEM_TITLE_MAX), "PRIVATE KEY", strlen("PRIVATE KEY")))
        return 0;
    const char *end = strstr(text, "-----END ");
    const char *dashes = end ? strstr(end + strlen("-----END "), "-----") : NULL;
    return dashes ? (size_t)(dashes - text) + strlen("-----") : strlen(text);
}
