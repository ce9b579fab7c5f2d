/* /healthz: whether the daemon can store, found out by storing. All who ask at about the same time
 * share one trial. The loop's thread alone. */
#ifndef DAEMON_HTTP_HEALTH_H
#define DAEMON_HTTP_HEALTH_H

#include "daemon/service/service.h"

struct health {
    struct request trial; /* its reply is the last answer */
    struct service *service;
    struct request *waiting;
    bool is_trying;
    int64_t changed_ms; /* when the trial began or ended */
    uv_timer_t timer;
};

void health_open(struct health *health, uv_loop_t *loop, struct service *service);

/* Gives `request` an ANSWER. `finish` may be called before this returns. */
void health_ask(struct health *health, struct request *request);

/* Once the loop has ended. Safe on {0}. */
void health_close(struct health *health);

#endif
