#include "daemon/sign_in.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/clock.h"

enum { SECRET_BYTES = 20, TICKETS_MAX = 32, TICKET_LIFE_MS = 10 * 60 * 1000 };

static struct token session;
static pthread_mutex_t tickets_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ticket {
    struct token secret;
    int64_t expires_ms;
} tickets[TICKETS_MAX];
static size_t tickets_issued;

/* Not id_generate, which makes do with the clock when it gets no random bytes. */
static int make_secret(struct token *secret, struct error *error) {
    unsigned char bytes[SECRET_BYTES];
    *secret = (struct token){0};
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail_errno(error, "cannot get random bytes");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(secret->text + 2 * i, sizeof "ff", "%02x", bytes[i]);
    return 0;
}

int sign_in_init(struct error *error) {
    return make_secret(&session, error);
}

const struct token *sign_in_session(void) {
    return &session;
}

int sign_in_issue_ticket(struct token *ticket, struct error *error) {
    int result = make_secret(ticket, error);
    if (result)
        return result;
    pthread_mutex_lock(&tickets_lock);
    tickets[tickets_issued++ % TICKETS_MAX] =
        (struct ticket){*ticket, steady_ms() + TICKET_LIFE_MS};
    pthread_mutex_unlock(&tickets_lock);
    return 0;
}

bool sign_in_use_ticket(const char *offered) {
    bool is_good = false;
    pthread_mutex_lock(&tickets_lock);
    for (struct ticket *ticket = tickets; ticket < tickets + TICKETS_MAX; ticket++) {
        if (token_matches(&ticket->secret, offered)) {
            is_good = steady_ms() < ticket->expires_ms;
            *ticket = (struct ticket){0};
        }
    }
    pthread_mutex_unlock(&tickets_lock);
    return is_good;
}
