/* Copies the database as it is at one moment. It runs in a process of its own, beside the daemon
 * or with none, and only reads the original. */
#ifndef DAEMON_BACKUP_H
#define DAEMON_BACKUP_H

#include "common/error.h"
#include "common/paths.h"

/* `target` appears whole and checked, or not at all. Returns the number of runs in it. */
int64_t backup_write(const struct paths *paths, const char *target, bool may_replace,
                     struct error *error);

#endif
