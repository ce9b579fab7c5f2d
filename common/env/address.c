#include "common/env/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/user_spelling.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

int address_parse(const char *text, struct host_port *parsed) {
    const char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    size_t length = bracket ? (size_t)(bracket + 1 - text) : strspn(text, NAME_CHARACTERS);
    int64_t port = -1;
    if (!length || length > ADDRESS_HOST_MAX ||
        (text[length] &&
         (text[length] != ':' || text_to_number(text + length + 1, UINT16_MAX, &port))))
        return -EINVAL;
    snprintf(parsed->host, sizeof parsed->host, "%.*s", (int)length, text);
    parsed->port = (int)port;
    union ip_address address;
    return !bracket || address_from_number(parsed->host, &address) ? 0 : -EINVAL;
}

int address_parse_tcp(const char *text, struct host_port *parsed) {
    bool valid = typed_starts_with(text, ADDRESS_TCP_SCHEME) &&
                 address_parse(text + strlen(ADDRESS_TCP_SCHEME), parsed) == 0 && parsed->port >= 0;
    return valid ? 0 : -EINVAL;
}

bool address_from_number(const char *host, union ip_address *address) {
    *address = (union ip_address){.v6 = {.sin6_family = AF_INET}};
    const char *number = typed_is(host, "localhost") ? "127.0.0.1" : host;
    if (inet_pton(AF_INET, number, &address->v4.sin_addr) == 1)
        return true;
    char bare[INET6_ADDRSTRLEN];
    int brackets = host[0] == '[' && text_ends_with(host, "]");
    address->v6.sin6_family = AF_INET6;
    return snprintf(bare, sizeof bare, "%.*s", (int)strlen(host) - 2 * brackets, host + brackets) <
               (int)sizeof bare &&
           inet_pton(AF_INET6, bare, &address->v6.sin6_addr) == 1;
}

bool address_names_loopback(const char *host_and_port) {
    struct host_port parsed;
    union ip_address address;
    if (address_parse(host_and_port, &parsed) || !address_from_number(parsed.host, &address))
        return false;
    return address.any.sa_family == AF_INET
               ? ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
}

bool address_is_wildcard(const union ip_address *address) {
    return address->any.sa_family == AF_INET ? address->v4.sin_addr.s_addr == INADDR_ANY
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}
