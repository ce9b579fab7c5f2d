/* The client's connection to the daemon. */
#ifndef CLIENT_LINK_H
#define CLIENT_LINK_H

#include <cjson/cJSON.h>

#include "common/endpoint.h"
#include "common/wire.h"

enum { LINK_TIMEOUT_MS = 20000 };

struct link {
    struct paths paths;
    struct endpoint endpoint;
    bool may_start;   /* the daemon, if none runs */
    bool may_forward; /* the journals that wait for a remote daemon, before the first request */
    struct req_socket socket;
};

/* Free it with answer_free, even after a failure. */
struct answer {
    cJSON *document;
    const char *json; /* as the daemon wrote it, with all digits; it points into `message` */
    struct buffer message;
};

/* Prepares the user's folders, and says so if they are not the usual ones. Connects to nothing. */
int link_init(struct link *link, struct error *error);

/* The same for the user's own daemon, whatever ENV_DAEMON says. */
int link_init_local(struct link *link, struct error *error);

/* Puts a failure of req_exchange or uplink_send into words, and returns it. */
int link_explain(const struct link *link, int result, struct error *error);

/* -ECONNREFUSED: no daemon runs, and we may not start one. */
int link_connect(struct link *link, struct deadline deadline, struct error *error);

/* Connects if need be, and asks. Parameters whose value is NULL are left out. An answer that is an
 * error becomes one: -EINVAL if the question was at fault, -ENOENT if what it names is not there.
 */
int link_ask(struct link *link, const struct wire_query *query, struct deadline deadline,
             struct answer *answer, struct error *error);

/* Asks for the document of the run that `selector` names. Its ranks have no "ops". */
int link_ask_for_run(struct link *link, const char *selector, const char *basis, const char *dtype,
                     struct deadline deadline, struct answer *answer, struct error *error);

/* The same with those, which may take long. */
int link_ask_for_whole_run(struct link *link, const char *selector, const char *basis,
                           const char *dtype, struct deadline deadline, struct answer *answer,
                           struct error *error);

/* The same without its modules and ranks. */
int link_ask_for_summary(struct link *link, const char *selector, struct deadline deadline,
                         struct answer *answer, struct error *error);

/* Asks for a change, at most once. Errors are those of link_ask. */
int link_change(struct link *link, enum wire_change_kind kind, const cJSON *request,
                struct answer *answer, struct error *error);

/* Stores the run whose document is `json`. The answer is {"id": ..., "added": ...}, where `added`
 * is false if the daemon had that run already. */
int link_store_run(struct link *link, const char *json, struct answer *answer, struct error *error);

int link_ask_for_status(struct link *link, struct deadline deadline, struct answer *answer,
                        struct error *error);

/* Reads from the daemon's status where its pages are, as a browser here would name the place. */
int link_find_pages(const struct link *link, const cJSON *status, struct host_port *http,
                    struct error *error);

void answer_free(struct answer *answer);

#endif
