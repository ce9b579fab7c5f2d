#include "client/link/newest_daemon.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/base/child.h"
#include "client/base/install.h"

enum { ASK_MS = 2000 };

/* Its environment may have been deleted, and someone else may have taken the path. */
static bool is_newer(const char *program) {
    struct stat file;
    if (stat(program, &file) || (file.st_uid != geteuid() && file.st_uid != 0))
        return false;
    struct child_result result = {0};
    bool is_newer = child_run((const char *[]){program, "--version", NULL}, NULL, NULL,
                              deadline_in(ASK_MS), &result, NULL) == 0 &&
                    result.wait_status == 0 &&
                    strverscmp(child_last_line(&result), "ampprofd " AMPPROF_VERSION) > 0;
    buffer_free(&result.output);
    return is_newer;
}

int newest_daemon_find(char program[PATH_MAX], const struct paths *paths, struct error *error) {
    char link[PATH_MAX + 16], last[PATH_MAX] = "";
    int result = install_find_daemon(program, error);
    snprintf(link, sizeof link, "%s/daemon", paths->run);
    if (result || (readlink(link, last, sizeof last - 1) > 0 && strcmp(last, program) == 0))
        return result;
    if (is_newer(last)) {
        memcpy(program, last, sizeof last);
        return 0;
    }
    unlink(link);
    /* Without the link, only an older installation would fare worse. */
    (void)!symlink(program, link);
    return 0;
}
