/* Tells when two runs are parts of one distributed job. For the writer's thread alone.
 *
 * Each node makes up its own run id, and its ranks note the key that their launcher gave them all.
 * A key comes back when a command is run again, so it is not enough: the two runs must also have no
 * rank in common, and must have been alive at the same time. */
#ifndef DAEMON_JOIN_H
#define DAEMON_JOIN_H

#include "daemon/db.h"

/* Records a NOTE_JOB of one of the run's sources. Returns the key of the run to merge it with, or
 * -1. Call it again after a merge. */
int64_t join_note(struct db *db, int64_t run, const char *value);

#endif
