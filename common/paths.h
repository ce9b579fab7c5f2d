/* Where a user's files are. Every part works it out the same way, from the environment. The
 * caller owns the struct. */
#ifndef COMMON_PATHS_H
#define COMMON_PATHS_H

#include <limits.h>

#include "common/error.h"

#define ENV_HOME "AMPPROF_HOME"
#define SOCKET_NAME "socket"

/* All absolute. */
struct paths {
    char database[PATH_MAX];
    char journals[PATH_MAX]; /* a folder */
    char log[PATH_MAX];
    char run[PATH_MAX]; /* a folder with mode 0700, for the next two */
    char socket[PATH_MAX];
    char lock[PATH_MAX];
    struct error notice; /* why the usual place was passed over; empty if it was not */
};

/* Chooses the folders and makes them. They are writable and on a local file system. */
int paths_prepare(struct paths *paths, struct error *error);

/* Moves `paths->journals`, unless it is empty, to a subfolder that the user's daemon does not read.
 */
int paths_set_journals_apart(struct paths *paths, const char *name, struct error *error);

/* Takes the lock that a daemon holds for life, and returns its descriptor. -EBUSY if it is held. */
int paths_lock_daemon(const struct paths *paths, struct error *error);

/* Makes, or checks, a folder on this machine that only this user can enter. */
int paths_private_folder(char path[PATH_MAX], struct error *error);

#endif
