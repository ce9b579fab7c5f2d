#include "client/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/child.h"

enum { WORDS_MAX = 32 };

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

bool browser_is_in_reach(void) {
    /* Remote editors set $BROWSER to a helper that reaches the user's own machine. */
    return is_set("BROWSER") ||
           (!is_set("SSH_CONNECTION") && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")));
}

/* In its own session and with none of our descriptors, so that neither Ctrl-C nor a pipe that
 * waits for its end of file is tied to the browser. Returns an errno value, as posix_spawn does. */
static int spawn_detached(const char *const *argv) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    close_fds_from(STDERR_FILENO + 1, INHERITED_FDS);
    int cause = posix_spawnp(NULL, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* Cuts `command` into words in place. */
static int start(char *command, const char *url, struct error *error) {
    const char *argv[WORDS_MAX + 2] = {command};
    /* A program's own path may have spaces in it. */
    const char *separators = access(command, X_OK) == 0 ? "" : " ";
    size_t count = 0;
    bool has_url = false;
    for (const char *word; (word = strtok_r(command, separators, &command));) {
        if (count == WORDS_MAX)
            return fail(error, E2BIG, "a command in $BROWSER has more than %d words", WORDS_MAX);
        bool is_url = strcmp(word, "%s") == 0;
        argv[count++] = is_url ? url : word;
        has_url |= is_url;
    }
    argv[count] = has_url ? NULL : url;
    int cause = count ? spawn_detached(argv) : ENOENT;
    return cause ? fail(error, cause, "cannot run '%s': %s", count ? argv[0] : "", strerror(cause))
                 : 0;
}

int browser_open(const char *url, struct error *error) {
    const char *chosen = getenv("BROWSER");
    char *commands = strdup(chosen && *chosen ? chosen : "xdg-open");
    if (!commands)
        return fail(error, ENOMEM, "out of memory");
    int result = -ENOENT;
    for (char *rest = commands; result && rest;)
        result = start(strsep(&rest, ":"), url, error);
    free(commands);
    return result;
}
