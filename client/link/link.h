/* What commands ask of the daemon. Along with an answer, the user is told on standard error if the
 * daemon is outdated, or if runs are stored elsewhere. For one thread. */
#ifndef CLIENT_LINK_LINK_H
#define CLIENT_LINK_LINK_H

#include "client/link/connection.h"
#include "common/json/run_json.h"

/* link_exchange and answer_decode in one. */
int link_ask(struct link *link, const struct wire_query *query, struct deadline deadline,
             struct answer *answer, struct error *error);

/* Asks for the run that `selector` names, measured by `by`. `members` is RUN_SUMMARY,
 * RUN_WITH_RANKS, or RUN_WHOLE, which may take long. End with run_free, even after a failure. */
int link_ask_for_run(struct link *link, const char *selector, unsigned members,
                     struct measure_by by, struct deadline deadline, struct run *run,
                     struct error *error);

/* Reads a run, or an item of a list of them, from an answer. End with run_free. */
int answer_read_run(const cJSON *object, struct run *run, struct error *error);

/* Asks for a change, at most once. Errors are those of link_ask. */
int link_change(struct link *link, enum wire_change_kind kind, const cJSON *request,
                struct answer *answer, struct error *error);

/* Stores a run. The answer is {"id": ..., "added": ...}, where `added` is false if the daemon had
 * that run already. */
int link_store_run(struct link *link, const struct run *run, struct answer *answer,
                   struct error *error);

int link_ask_for_status(struct link *link, struct deadline deadline, struct answer *answer,
                        struct error *error);

/* Asks the daemon where its pages are, as a browser here would name the place. */
int link_find_pages(struct link *link, struct deadline deadline, struct host_port *http,
                    struct error *error);

#endif
