#include "daemon/store/journal_sweep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/format/journal_report.h"
#include "daemon/base/log.h"

enum { ABANDONED_AFTER_S = 600 };

/* One pass over the folder. It is one transaction, because each commit sums up its runs again. */
struct pass {
    struct sweep *sweep;
    struct store *store;
    struct status *status;
    int folder;
    bool began;
    /* Lists of names, each with its NUL. */
    struct buffer stored; /* to delete after the commit */
    struct buffer unread; /* empty or refused */
};

static void add_name(struct buffer *names, const char *name) {
    buffer_append(names, name, strlen(name) + 1);
}

static void begin(struct pass *pass) {
    if (!pass->began)
        store_begin(pass->store);
    pass->began = true;
}

static int store_message(struct pass *pass, const struct buffer *message, struct error *error) {
    begin(pass);
    int result = store_report(pass->store, message, FROM_JOURNAL, error);
    return result == -EALREADY ? 0 : result;
}

static int replay(struct pass *pass, int fd, struct error *error) {
    SCOPED(buffer) message = {0};
    int result = report_from_file(&message, fd, WRITER_IS_DEAD, error);
    if (!result)
        result = store_message(pass, &message, error);
    return result;
}

/* The time is part of it because a file system hands a deleted file's inode to the next one. */
struct file_identity {
    ino_t inode;
    struct timespec changed;
};

static bool was_refused(const struct sweep *sweep, const struct stat *file) {
    BUFFER_EACH(const struct file_identity, refused, sweep->refused)
        if (refused->inode == file->st_ino && refused->changed.tv_sec == file->st_ctim.tv_sec &&
            refused->changed.tv_nsec == file->st_ctim.tv_nsec)
            return true;
    return false;
}

/* -EBUSY: its writer lives. */
static int take_in(struct pass *pass, const char *name, struct error *error) {
    struct stat file;
    if (fstatat(pass->folder, name, &file, AT_SYMLINK_NOFOLLOW) || !S_ISREG(file.st_mode))
        return 0;
    if (was_refused(pass->sweep, &file)) {
        add_name(&pass->unread, name);
        return 0;
    }
    int fd = openat(pass->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return 0;
    int result = 0;
    if (fd < 0)
        result = errno == EACCES ? fail(error, EBADMSG, "this user may not read it")
                                 : fail_errno(error, "cannot open %s", name);
    else
        result = flock(fd, LOCK_EX | LOCK_NB) ? -EBUSY : replay(pass, fd, error);
    if (!result)
        add_name(&pass->stored, name);
    if (result == -EBADMSG)
        add_name(&pass->unread, name);
    bool is_left_empty = !file.st_size && journal_parse_name(name, &(struct journal_name){0});
    if (result == -EBADMSG && !is_left_empty) {
        const struct file_identity identity = {file.st_ino, file.st_ctim};
        buffer_append(&pass->sweep->refused, &identity, sizeof identity);
        pass->status->journals_refused++;
        log_line("refused the journal %s/%s: %s", pass->status->paths->journals, name, error->text);
    }
    if (fd >= 0)
        close(fd);
    return result == -EBADMSG ? 0 : result;
}

static int commit(struct pass *pass, struct error *error) {
    int result = pass->began ? store_commit(pass->store, error) : 0;
    if (result)
        buffer_clear(&pass->stored);
    BUFFER_EACH_TEXT(name, pass->stored) {
        unlinkat(pass->folder, name, 0);
        pass->status->journals_stored++;
    }
    buffer_free(&pass->stored);
    return result;
}

/* A process that is killed while it makes its journal leaves a file with nothing in it. */
static void remove_if_abandoned(int folder, const char *name) {
    struct stat file;
    if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
        wall_ms() / 1000 - file.st_mtime > ABANDONED_AFTER_S)
        unlinkat(folder, name, 0);
}

/* Tells a journal's run that it may lack counts. A file's name alone starts no run, so this waits
 * until the run is known; with nobody left to report it, an empty file is given up in the end. */
static int own_up(struct pass *pass, const char *name, bool some_live, struct error *error) {
    struct journal_name owner;
    struct stat file;
    if (!journal_parse_name(name, &owner) || fstatat(pass->folder, name, &file, 0))
        return 0;
    begin(pass);
    bool is_known =
        db_run(&pass->store->db, "SELECT 1 FROM run_ids WHERE id = ?", "t", owner.run_id) > 0;
    SCOPED(buffer) message = {0};
    int result = 0;
    if (is_known)
        result = report_loss(&message, name, &file) ? store_message(pass, &message, error)
                                                    : fail(error, ENOMEM, "out of memory");
    if (!result && !file.st_size && is_known)
        add_name(&pass->stored, name);
    else if (!result && !file.st_size && !some_live)
        remove_if_abandoned(pass->folder, name);
    return result;
}

bool sweep_journals(struct sweep *sweep, struct store *store, struct status *status) {
    DIR *folder = opendir(status->paths->journals);
    if (!folder)
        return errno != ENOENT;
    struct pass pass = {.sweep = sweep, .store = store, .status = status, .folder = dirfd(folder)};
    struct error error;
    bool some_live = false, failed = false;
    for (const struct dirent *entry; pass.folder >= 0 && (entry = readdir(folder));) {
        if (text_ends_with(entry->d_name, JOURNAL_UNFINISHED_SUFFIX))
            remove_if_abandoned(pass.folder, entry->d_name);
        if (!text_ends_with(entry->d_name, JOURNAL_SUFFIX))
            continue;
        int result = take_in(&pass, entry->d_name, &error);
        some_live |= result == -EBUSY;
        failed |= result && result != -EBUSY;
    }
    BUFFER_EACH_TEXT(name, pass.unread)
        failed |= own_up(&pass, name, some_live, &error) != 0;
    buffer_free(&pass.unread);
    failed |= commit(&pass, &error) != 0;
    closedir(folder);
    if (failed && log_is_due(++sweep->failures))
        log_line("cannot take in all journals yet: %s", error.text);
    return some_live || failed;
}
