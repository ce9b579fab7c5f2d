#include "common/outbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/text.h"
#include "common/uplink.h"

/* Listed first, because a job may close any descriptor while we wait for the daemon. */
static void list_journals(const char *folder, struct buffer *paths) {
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (text_ends_with(entry->d_name, JOURNAL_SUFFIX))
            buffer_printf(paths, "%s/%s%c", folder, entry->d_name, '\0');
    if (entries)
        closedir(entries);
}

/* The lock is shared and soon let go: sending a journal twice does no harm, but skipping one that
 * another process then fails to send would. */
static bool read_if_ended(const char *path, struct buffer *report) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_read = flock(fd, LOCK_SH | LOCK_NB) == 0 &&
                   report_from_file(report, fd, WRITER_IS_DEAD, NULL) == 0;
    close(fd);
    return is_read;
}

int outbox_forward(const char *folder, const struct endpoint *endpoint, struct deadline deadline) {
    struct buffer paths = {0}, report = {0};
    struct req_socket socket = {0};
    int result = 0;
    list_journals(folder, &paths);
    for (size_t at = 0; !result && at < paths.size; at += strlen(paths.data + at) + 1) {
        struct wire_ack ack;
        if (!read_if_ended(paths.data + at, &report))
            continue;
        result =
            deadline_left_ms(deadline) ? endpoint_connect(endpoint, &socket, deadline) : -ETIMEDOUT;
        if (result >= 0)
            result = uplink_send(&socket, &report, &ack, deadline);
        if (!result)
            unlink(paths.data + at);
        if (result == -EBADMSG)
            result = 0;
    }
    req_close(&socket);
    buffer_free(&report);
    buffer_free(&paths);
    return result;
}
