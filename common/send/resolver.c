#include "common/send/resolver.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "common/base/thread.h"

enum { ADDRESSES_MAX = 8, REFRESH_MS = 10000, SETTLE_MS = 50 };

struct addresses {
    union ip_address items[ADDRESSES_MAX];
    size_t count;
};

static struct {
    /* The thread's, from its start until it raises `ended`. */
    struct host_port host;
    struct addresses found;
    atomic_uint ended;

    bool is_looking, is_trusted;
    int64_t began_ms;
    struct addresses known;
    size_t current;
} resolver;

static void *look_up(void *unused) {
    (void)unused;
    struct addrinfo *list;
    resolver.found.count = 0;
    if (getaddrinfo(resolver.host.host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &list) == 0) {
        for (const struct addrinfo *entry = list; entry && resolver.found.count < ADDRESSES_MAX;
             entry = entry->ai_next)
            memcpy(&resolver.found.items[resolver.found.count++], entry->ai_addr,
                   entry->ai_addrlen);
        freeaddrinfo(list);
    }
    thread_raise(&resolver.ended);
    return NULL;
}

static void begin_look_up(const struct host_port *host) {
    resolver.host = *host;
    resolver.ended = 0;
    resolver.began_ms = steady_ms();
    resolver.is_looking = thread_start(NULL, look_up, NULL) == 0;
}

/* While the name server is down, the addresses that it last gave are the best guess. */
static void collect(void) {
    resolver.is_looking = false;
    if (!resolver.found.count)
        return;
    resolver.known = resolver.found;
    resolver.current = 0;
    resolver.is_trusted = true;
}

static int find_by_name(const struct host_port *host, union ip_address *address,
                        struct deadline deadline) {
    bool is_due = !resolver.began_ms || steady_ms() - resolver.began_ms > REFRESH_MS;
    if (!resolver.is_trusted && !resolver.is_looking && is_due)
        begin_look_up(host);
    while (resolver.is_looking && !resolver.known.count && deadline_left_ms(deadline) &&
           !thread_wait_for(&resolver.ended, CANCEL_CHECK_MS))
        continue;
    if (resolver.is_looking && resolver.ended)
        collect();
    *address = resolver.known.items[resolver.current];
    return resolver.known.count ? 0 : -ENXIO;
}

int resolver_find(const struct host_port *host, union ip_address *address,
                  struct deadline deadline) {
    int result =
        address_from_number(host->host, address) ? 0 : find_by_name(host, address, deadline);
    *address_port(address) = htons((uint16_t)host->port);
    return result;
}

bool resolver_try_next(void) {
    if (++resolver.current < resolver.known.count)
        return true;
    resolver.current = 0;
    resolver.is_trusted = false;
    return false;
}

void resolver_settle(void) {
    if (resolver.is_looking)
        thread_wait_for(&resolver.ended, resolver.began_ms + SETTLE_MS - steady_ms());
}

void resolver_forget(void) {
    if (resolver.is_looking && !resolver.ended) {
        resolver.is_looking = false;
        resolver.began_ms = 0;
    }
}
