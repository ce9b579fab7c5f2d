#include "daemon/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "daemon/db.h"

/* Static, for the signal handler. */
static char unfinished[PATH_MAX + 32];

static void on_interrupt(int number) {
    unlink(unfinished);
    signal(number, SIG_DFL);
    raise(number);
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void folder_of(char folder[PATH_MAX], const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    snprintf(folder, PATH_MAX, "%s", dirname(copy));
}

/* The database, or one of the files that SQLite keeps beside it, whether it is there now or not. */
static bool is_in_use(const char *database, const char *target) {
    char ours[PATH_MAX], theirs[PATH_MAX];
    folder_of(ours, database);
    folder_of(theirs, target);
    const char *name = text_file_name(target), *own_name = text_file_name(database);
    if (is_same_file(database, target))
        return true;
    if (!is_same_file(ours, theirs) || !text_starts_with(name, own_name))
        return false;
    const char *suffix = name + strlen(own_name);
    return text_in_list(suffix, strlen(suffix), "-wal -shm -journal");
}

static int already_exists(const char *target, struct error *error) {
    return fail(error, EEXIST, "%s exists already; --force replaces it", target);
}

static int check_target(const char *database, const char *target, bool may_replace,
                        struct error *error) {
    struct stat existing;
    if (strlen(target) >= PATH_MAX)
        return fail(error, ENAMETOOLONG, "the path %.80s... is too long", target);
    if (is_in_use(database, target))
        return fail(error, EINVAL, "%s is part of the database itself", target);
    if (lstat(target, &existing))
        return 0;
    if (!S_ISREG(existing.st_mode))
        return fail(error, EINVAL, "%s is not a plain file; name the file to write", target);
    return may_replace ? 0 : already_exists(target, error);
}

/* One read transaction, so the copy is of one moment however much the daemon writes meanwhile. */
static int64_t copy_database(const char *database, const char *target, struct error *error) {
    struct db db;
    int result = db_open(&db, database, DB_CHECK, error);
    int64_t runs = -1;
    if (!result) {
        db_run(&db, "VACUUM INTO ?", "t", unfinished);
        if (db.result)
            result = fail(error, EIO, "cannot write %s: %s", target, db.error.text);
    }
    db_close(&db);
    if (!result && !(result = db_open(&db, unfinished, DB_CHECK, error)))
        runs = db_run(&db, "SELECT count(*) FROM runs", "");
    if (!result)
        result = db_end(&db, error);
    db_close(&db);
    return result ? result : runs;
}

/* Unlike a rename, a link fails if the name was taken meanwhile. Some file systems have none. */
static int publish(const char *target, bool may_replace, struct error *error) {
    if (!may_replace && link(unfinished, target) == 0)
        return 0;
    if (!may_replace && (errno == EEXIST || access(target, F_OK) == 0))
        return already_exists(target, error);
    return rename(unfinished, target) ? fail_errno(error, "cannot write %s", target) : 0;
}

static void sync_folder_of(const char *path) {
    char folder[PATH_MAX];
    folder_of(folder, path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

int64_t backup_write(const struct paths *paths, const char *target, bool may_replace,
                     struct error *error) {
    if (access(paths->database, F_OK))
        return fail_errno(error, "there is no history to back up: %s", paths->database);
    int result = check_target(paths->database, target, may_replace, error);
    if (result)
        return result;
    /* SQLite would take a name that starts with "file:" for a URI. */
    snprintf(unfinished, sizeof unfinished, "%s%s.unfinished-XXXXXX", *target == '/' ? "" : "./",
             target);
    int fd = mkostemp(unfinished, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", target);
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        if (signal(interrupts[i], on_interrupt) == SIG_IGN)
            signal(interrupts[i], SIG_IGN);

    int64_t runs = copy_database(paths->database, target, error);
    result = runs < 0 ? (int)runs : 0;
    if (!result && fsync(fd))
        result = fail_errno(error, "cannot write %s", target);
    close(fd);
    if (!result)
        result = publish(target, may_replace, error);
    unlink(unfinished);
    sync_folder_of(target);
    return result ? result : runs;
}
