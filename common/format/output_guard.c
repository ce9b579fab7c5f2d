#include "common/format/output_guard.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/filesystem.h"
#include "common/base/text.h"
#include "common/env/paths.h"
#include "common/format/journal.h"

bool own_files_are_same(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool own_files_is_database(const char *path) {
    return filesystem_starts_with(path, "SQLite format 3");
}

static bool has_neighbour(const char *path, const char *name) {
    char neighbour[PATH_MAX + NAME_MAX];
    snprintf(neighbour, sizeof neighbour, "%.*s%s", (int)(text_file_name(path) - path), path, name);
    return access(neighbour, F_OK) == 0;
}

/* A backup may have the database's name too, but nothing of a daemon's lies beside it. */
static bool is_part_of_database(const char *path) {
    const char *name = text_file_name(path);
    if (!text_starts_with(name, DATABASE_NAME))
        return false;
    const char *suffix = name + strlen(DATABASE_NAME);
    return *suffix ? text_is_among(suffix, "-wal -shm -journal")
                   : has_neighbour(path, DATABASE_NAME "-wal") || has_neighbour(path, "run/lock");
}

int own_files_check_target(const char *target, struct error *error) {
    struct paths paths;
    char resolved[PATH_MAX];
    const char *path = realpath(target, resolved) ? resolved : target;
    bool has_paths = paths_find(&paths, NULL) == 0;
    if (is_part_of_database(path) || (has_paths && own_files_are_same(path, paths.database)))
        return fail(error, EINVAL, "%s is part of the database itself", target);
    if (filesystem_starts_with(path, JOURNAL_MAGIC))
        return fail(error, EINVAL, "%s is a journal, with a job's counts in it", target);
    if (has_paths && (own_files_are_same(path, paths.lock) || own_files_are_same(path, paths.log)))
        return fail(error, EINVAL, "%s is one of the daemon's own files", target);
    return 0;
}
