/* Finds what a user names, or says what is near it. Runs inside a transaction. */
#ifndef DAEMON_RUN_SELECT_H
#define DAEMON_RUN_SELECT_H

#include "daemon/db.h"

/* Finds the key of the run that `selector` names: an id or its prefix, "latest" or MODEL@VERSION.
 * -ENOENT if there is none, and -EINVAL if a prefix fits several. */
int run_select(struct db *db, const char *selector, int64_t *run, struct error *error);

/* -ENOENT if no run has this model. */
int model_check(struct db *db, const char *model, struct error *error);

/* -ENOENT if no run has this version of this model, or of any model if `model` is NULL. */
int version_check(struct db *db, const char *model, const char *version, struct error *error);

#endif
