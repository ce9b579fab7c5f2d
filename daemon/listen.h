/* The HTTP server's address. */
#ifndef DAEMON_LISTEN_H
#define DAEMON_LISTEN_H

#include "common/error.h"

/* Listens where AMPPROF_HTTP says, which must be loopback. Returns the socket, for the caller to
 * close, and writes the server's URL. */
int listen_for_http(char *url, size_t url_size, struct error *error);

/* Whether a Host header, with or without a port, names this machine's loopback. */
bool is_loopback_host(const char *host_and_port);

#endif
