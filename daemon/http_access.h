/* Who may read over HTTP: the check of the Host header, the token, and a browser's cookie.
 * The loop's thread alone. */
#ifndef DAEMON_HTTP_ACCESS_H
#define DAEMON_HTTP_ACCESS_H

#include <microhttpd.h>

#include "common/buffer.h"
#include "daemon/status.h"

#define ENV_HTTP_HOSTS "AMPPROF_HTTP_HOSTS"

struct http_access {
    const struct token *token;
    struct buffer names; /* shell patterns for the Host header, each ended by a NUL */
};

/* `status` must have its URL. Call http_access_close even after a failure. */
int http_access_open(struct http_access *access, const struct status *status, struct error *error);
void http_access_close(struct http_access *access);

/* A web page elsewhere can point its own name at this machine, and then read the answers. */
int http_access_check_host(const struct http_access *access, struct MHD_Connection *connection,
                           struct error *error);

/* Passes if no token is set, and for the token or a signed-in browser's cookie. */
int http_access_check_reader(const struct http_access *access, struct MHD_Connection *connection,
                             struct error *error);

/* Passes for a ticket too, and appends the value of a Set-Cookie header if one is needed. */
int http_access_sign_in(const struct http_access *access, struct MHD_Connection *connection,
                        struct buffer *cookie, struct error *error);

#endif
