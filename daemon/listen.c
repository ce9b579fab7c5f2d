#include "daemon/listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/job_env.h"
#include "common/text.h"

#define ENV_HTTP "AMPPROF_HTTP"
#define DEFAULT_ADDRESS "127.0.0.1:7432"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Where HOST ends in HOST or HOST:PORT. An IPv6 host is in brackets. */
static size_t host_length(const char *text) {
    const char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    return bracket ? (size_t)(bracket + 1 - text) : strcspn(text, ":");
}

/* Names are never looked up: whoever controls one could point it here. */
static bool parse_loopback(const char *text, union address *address) {
    char host[64];
    *address = (union address){0};
    if (snprintf(host, sizeof host, "%.*s", (int)host_length(text), text) >= (int)sizeof host)
        return false;
    if (strcmp(host, "[::1]") == 0) {
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
        return true;
    }
    address->v4.sin_family = AF_INET;
    const char *number = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    return inet_pton(AF_INET, number, &address->v4.sin_addr) == 1 &&
           ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool is_loopback_host(const char *host_and_port) {
    union address address;
    return parse_loopback(host_and_port, &address);
}

static in_port_t *port_of(union address *address) {
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

/* On success `address` holds the port that was taken. */
static int listen_at(union address *address, int64_t port) {
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    const int on = 1;
    socklen_t size = sizeof *address;
    *port_of(address) = htons((uint16_t)port);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) || bind(fd, &address->any, size) ||
        listen(fd, SOMAXCONN) || getsockname(fd, &address->any, &size)) {
        int result = -errno;
        close(fd);
        return result;
    }
    return fd;
}

int listen_for_http(char *url, size_t url_size, struct error *error) {
    const char *chosen = job_env_get(ENV_HTTP), *text = chosen ? chosen : DEFAULT_ADDRESS;
    size_t length = host_length(text);
    union address address;
    int64_t port;
    if (!length || text[length] != ':' || text_to_number(text + length + 1, UINT16_MAX, &port))
        return fail(error, EINVAL, ENV_HTTP " is '%s': it must be HOST:PORT, such as %s", text,
                    DEFAULT_ADDRESS);
    if (!parse_loopback(text, &address))
        return fail(error, EINVAL,
                    ENV_HTTP " is '%s': HTTP has no access control, so the host must be loopback "
                             "(127.0.0.1, localhost or [::1]); use an SSH tunnel from elsewhere",
                    text);
    int fd = listen_at(&address, port);
    if (fd == -EADDRINUSE && !chosen) /* by another user's daemon, most likely */
        fd = listen_at(&address, 0);
    if (fd < 0)
        return fail(error, -fd, "cannot serve HTTP on %s: %s", text, strerror(-fd));
    snprintf(url, url_size, "http://%.*s:%u", (int)length, text, ntohs(*port_of(&address)));
    return fd;
}
