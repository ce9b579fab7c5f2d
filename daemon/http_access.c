#include "daemon/http_access.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/address.h"
#include "common/job_env.h"
#include "common/text.h"
#include "daemon/listen.h"
#include "daemon/sign_in.h"

#define BEARER "Bearer "
#define SEPARATORS ", "

static void add_name(struct http_access *access, const char *prefix, const char *name) {
    buffer_append_text(&access->names, prefix);
    buffer_append(&access->names, name, strlen(name) + 1);
}

static int add_listed_names(struct http_access *access, const char *list, struct error *error) {
    for (const char *at = list; *(at += strspn(at, SEPARATORS));) {
        char entry[STATUS_URL_SIZE];
        size_t length = strcspn(at, SEPARATORS);
        snprintf(entry, sizeof entry, "%.*s", (int)length, at);
        bool is_domain = text_starts_with(entry, "*.");
        struct host_port parsed;
        if (address_parse(entry + is_domain, &parsed))
            return fail(error, EINVAL,
                        ENV_HTTP_HOSTS " has '%s': it must list names, such as "
                                       "ampprof.example.org,*.cluster",
                        entry);
        add_name(access, is_domain ? "*" : "", parsed.host);
        at += length;
    }
    return 0;
}

static void add_own_names(struct http_access *access, const char *url) {
    struct host_port parsed;
    if (address_parse(text_file_name(url), &parsed) == 0)
        add_name(access, "", parsed.host);
    char name[ADDRESS_HOST_MAX + 1] = "";
    if (gethostname(name, sizeof name - 1))
        return;
    add_name(access, "", name);
    name[strcspn(name, ".")] = '\0';
    add_name(access, "", name);
}

int http_access_open(struct http_access *access, const struct status *status, struct error *error) {
    *access = (struct http_access){.token = &status->token};
    const char *list = job_env_get(ENV_HTTP_HOSTS);
    if (!token_is_set(access->token))
        return !list ? 0
                     : fail(error, EINVAL,
                            ENV_HTTP_HOSTS
                            " lets other machines in, so it needs a token: set " ENV_TOKEN
                            " or " ENV_TOKEN_FILE);
    add_own_names(access, status->url);
    int result = list ? add_listed_names(access, list, error) : 0;
    if (!result && access->names.failed)
        result = fail(error, ENOMEM, "out of memory");
    return result;
}

void http_access_close(struct http_access *access) {
    buffer_free(&access->names);
}

static const char *header_of(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A number is no name that somebody else could point here. */
static bool is_known_host(const struct http_access *access, const char *host) {
    struct host_port parsed;
    union ip_address address;
    if (address_parse(host, &parsed))
        return false;
    if (address_from_number(parsed.host, &address))
        return true;
    const char *names = buffer_text(&access->names);
    for (const char *name = names; name < names + access->names.size; name += strlen(name) + 1)
        if (fnmatch(name, parsed.host, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

int http_access_check_host(const struct http_access *access, struct MHD_Connection *connection,
                           struct error *error) {
    /* Every browser sends one. A load balancer's probe may not. */
    const char *host = header_of(connection, MHD_HTTP_HEADER_HOST);
    if (!host || is_loopback_host(host))
        return 0;
    if (!token_is_set(access->token))
        return fail(error, EPERM, "the Host header must be localhost or 127.0.0.1");
    return is_known_host(access, host)
               ? 0
               : fail(error, EPERM,
                      "the Host header is no name of this daemon: add it to " ENV_HTTP_HOSTS);
}

/* NULL if there is none. */
static const char *bearer_of(struct MHD_Connection *connection) {
    const char *value = header_of(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!value || strncasecmp(value, BEARER, strlen(BEARER)) != 0)
        return NULL;
    value += strlen(BEARER);
    return value + strspn(value, " ");
}

struct cookie_name {
    char text[sizeof "ampprof_-2147483648"];
};

/* A browser keeps one set of cookies for all of a host's ports, and each may be another daemon. */
static struct cookie_name cookie_name_for(struct MHD_Connection *connection) {
    const char *host = header_of(connection, MHD_HTTP_HEADER_HOST);
    struct host_port parsed;
    struct cookie_name name = {"ampprof"};
    if (host && address_parse(host, &parsed) == 0 && parsed.port >= 0)
        snprintf(name.text, sizeof name.text, "ampprof_%d", parsed.port);
    return name;
}

int http_access_check_reader(const struct http_access *access, struct MHD_Connection *connection,
                             struct error *error) {
    if (!token_is_set(access->token))
        return 0;
    const char *bearer = bearer_of(connection);
    const char *cookie =
        MHD_lookup_connection_value(connection, MHD_COOKIE_KIND, cookie_name_for(connection).text);
    if ((bearer && token_matches(access->token, bearer)) ||
        (cookie && sign_in_has_session(cookie, sign_in_now_ms())))
        return 0;
    return fail(error, EACCES, "%s",
                bearer ? "the token is wrong"
                       : "this daemon needs its token, as 'Authorization: Bearer TOKEN'");
}

int http_access_sign_in(const struct http_access *access, struct MHD_Connection *connection,
                        struct buffer *cookie, struct error *error) {
    const char *bearer = bearer_of(connection);
    /* A cookie gets no new one, or it would never expire. */
    if (!bearer || !(sign_in_use_ticket(bearer) || token_matches(access->token, bearer)))
        return http_access_check_reader(access, connection, error);
    if (!token_is_set(access->token))
        return 0;
    struct token session;
    int result = sign_in_open_session(&session, sign_in_now_ms(), error);
    if (result)
        return result;
    const char *scheme = header_of(connection, "X-Forwarded-Proto");
    buffer_printf(cookie, "%s=%s; Path=/; Max-Age=%d; HttpOnly; SameSite=Lax%s",
                  cookie_name_for(connection).text, session.text, SESSION_LIFE_S,
                  scheme && strcasecmp(scheme, "https") == 0 ? "; Secure" : "");
    return 0;
}
