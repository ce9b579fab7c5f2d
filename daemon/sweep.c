#include "daemon/sweep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/report.h"
#include "common/text.h"
#include "daemon/log.h"

enum { ABANDONED_AFTER_S = 600 };

/* One pass over the folder. It is one transaction, because each commit sums up its runs again. */
struct pass {
    struct sweep *sweep;
    struct store *store;
    struct status *status;
    int folder;
    bool began;
    struct buffer stored; /* the names to delete after the commit, each with its NUL */
};

static int replay(struct pass *pass, int fd, struct error *error) {
    struct buffer message = {0};
    int result = report_from_file(&message, fd, WRITER_IS_DEAD, error);
    if (!result) {
        if (!pass->began)
            store_begin(pass->store);
        pass->began = true;
        result = store_report(pass->store, &message, FROM_JOURNAL, error);
    }
    buffer_free(&message);
    return result == -EALREADY ? 0 : result;
}

/* The time is part of it because a file system hands a deleted file's inode to the next one. */
struct file_identity {
    ino_t inode;
    struct timespec changed;
};

static bool was_refused(const struct sweep *sweep, const struct stat *file) {
    const struct file_identity *refused = (const struct file_identity *)sweep->refused.data;
    for (size_t i = 0; i < sweep->refused.size / sizeof *refused; i++)
        if (refused[i].inode == file->st_ino && refused[i].changed.tv_sec == file->st_ctim.tv_sec &&
            refused[i].changed.tv_nsec == file->st_ctim.tv_nsec)
            return true;
    return false;
}

/* -EBUSY: its writer lives. */
static int take_in(struct pass *pass, const char *name, struct error *error) {
    struct stat file;
    if (fstatat(pass->folder, name, &file, AT_SYMLINK_NOFOLLOW) || !S_ISREG(file.st_mode) ||
        was_refused(pass->sweep, &file))
        return 0;
    int fd = openat(pass->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return 0;
    int result = 0;
    if (fd < 0)
        result = errno == EACCES ? fail(error, EBADMSG, "this user may not read it")
                                 : fail_errno(error, "cannot open %s", name);
    else
        result = flock(fd, LOCK_EX | LOCK_NB) ? -EBUSY : replay(pass, fd, error);
    if (!result) {
        buffer_append(&pass->stored, name, strlen(name) + 1);
    } else if (result == -EBADMSG) {
        const struct file_identity identity = {file.st_ino, file.st_ctim};
        buffer_append(&pass->sweep->refused, &identity, sizeof identity);
        pass->status->journals_refused++;
        log_line("refused the journal %s/%s: %s", pass->status->paths->journals, name, error->text);
        result = 0;
    }
    if (fd >= 0)
        close(fd);
    return result;
}

static int commit(struct pass *pass, struct error *error) {
    int result = pass->began ? store_commit(pass->store, error) : 0;
    const struct buffer *names = &pass->stored;
    for (size_t at = 0; !result && at < names->size; at += strlen(names->data + at) + 1) {
        unlinkat(pass->folder, names->data + at, 0);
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
    failed |= commit(&pass, &error) != 0;
    closedir(folder);
    if (failed && log_is_due(++sweep->failures))
        log_line("cannot take in all journals yet: %s", error.text);
    return some_live || failed;
}
