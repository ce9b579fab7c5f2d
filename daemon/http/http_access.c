#include "daemon/http/http_access.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/env/address.h"
#include "common/env/job_env.h"
#include "common/env/same_user.h"
#include "daemon/routes/sign_in.h"

#define BEARER "Bearer "
#define SEPARATORS ", "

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
        buffer_printf(&access->names, "%s%s%c", is_domain ? "*" : "", parsed.host, '\0');
        at += length;
    }
    return 0;
}

static void add_own_names(struct http_access *access, const char *url) {
    struct host_port parsed;
    if (address_parse(text_file_name(url), &parsed) == 0)
        buffer_printf(&access->names, "%s%c", parsed.host, '\0');
    char name[ADDRESS_HOST_MAX + 1] = "";
    if (gethostname(name, sizeof name - 1) == 0) /* in full, and up to its first dot */
        buffer_printf(&access->names, "%s%c%.*s%c", name, '\0', (int)strcspn(name, "."), name,
                      '\0');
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

int http_access_check_user(const struct http_access *access, struct MHD_Connection *connection,
                           struct error *error) {
    if (token_is_set(access->token))
        return 0;
    struct error why;
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return same_user_check(fd, &why)
               ? fail(error, EPERM, "this daemon " TOKEN_MISSING " (%s); " TOKEN_REMEDY, why.text)
               : 0;
}

/* A number is no name that somebody else could point here. */
static bool is_known_host(const struct http_access *access, const char *host) {
    struct host_port parsed;
    union ip_address address;
    if (address_parse(host, &parsed))
        return false;
    if (address_from_number(parsed.host, &address))
        return true;
    BUFFER_EACH_TEXT(name, access->names)
        if (fnmatch(name, parsed.host, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

int http_access_check_host(const struct http_access *access, struct MHD_Connection *connection,
                           struct error *error) {
    /* Every browser sends one. A load balancer's probe may not. */
    const char *host = header_of(connection, MHD_HTTP_HEADER_HOST);
    if (!host || address_names_loopback(host))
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

int http_access_check_reader(const struct http_access *access, struct MHD_Connection *connection,
                             struct error *error) {
    if (!token_is_set(access->token))
        return 0;
    const char *bearer = bearer_of(connection);
    if (bearer &&
        (token_matches(access->token, bearer) || sign_in_has_session(bearer, sign_in_now_ms())))
        return 0;
    return fail(error, EACCES, "%s",
                bearer ? "the token is wrong, or the sign-in has ended"
                       : "this daemon needs its token, as 'Authorization: Bearer TOKEN'");
}

int http_access_sign_in(const struct http_access *access, struct MHD_Connection *connection,
                        struct token *session, struct error *error) {
    const char *bearer = bearer_of(connection);
    *session = (struct token){0};
    /* A session gets no new one, or it would never expire. */
    if (bearer && (sign_in_use_ticket(bearer) || token_matches(access->token, bearer)))
        return sign_in_open_session(session, sign_in_now_ms(), error);
    return http_access_check_reader(access, connection, error);
}
