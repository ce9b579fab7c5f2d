/* What a user changes by command. For the writer's thread alone; HTTP never leads here.
 * Each change is one transaction, so one that fails changes nothing.
 *
 *   import  a run's document                                        {"id", "added", "differs"}
 *   edit    {"run": RUN, "model", "version", "name", "tags": {}}    {"runs": [ITEM]}, as in a list
 *   remove  {"runs": [RUN]}                                         the same, and "removed"
 *   prune   {"before_ms", "age_ms", "model", "dry_run"}             likewise
 *   merge   {"path": a database on the daemon's host}               {"imports": [as for import]}
 *
 * An import leaves a stored run with its id as it is; "differs" is then null, "labels" or
 * "content". An edit leaves alone what it does not name, and null takes a value away; "replaced"
 * in its answer has the labels and tags that are gone. A prune goes by the earlier of its limits.
 */
#ifndef DAEMON_CHANGE_CHANGE_H
#define DAEMON_CHANGE_CHANGE_H

#include "common/json/json.h"
#include "daemon/store/store.h"

/* Fills in `answer`, an empty object. Errors are those of an api_handler. */
typedef int change_handler(struct db *db, const cJSON *request, cJSON *answer, struct error *error);

change_handler change_edit, change_import, change_prune, change_remove;

/* Only a run that has ended has an age. It counts from the end, so that a month of training is not
 * old on the day it finishes. */
#define RUN_HAS_ENDED "status != 'running'"

/* After runs were removed, in the same transaction. It reads every run's counts. */
void change_free_space(struct db *db);

/* Turns a CHANGE message into an ANSWER message. A sender over tcp cannot merge. */
void change_apply(struct store *store, bool is_remote, const struct buffer *message,
                  struct buffer *reply);

#endif
