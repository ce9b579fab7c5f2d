#include "client/daemon_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/install.h"
#include "client/text_file.h"
#include "common/daemon_start.h"
#include "common/paths.h"
#include "common/text.h"
#include "common/token.h"

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(int pid, const char *name) {
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

static enum build_match compare_bytes(const char *a_path, const char *b_path) {
    struct buffer a = {0}, b = {0};
    enum build_match match = BUILD_UNKNOWN;
    if (!text_file_read(a_path, &a, NULL) && !text_file_read(b_path, &b, NULL))
        match = a.size == b.size && !memcmp(buffer_text(&a), buffer_text(&b), a.size) ? BUILD_SAME
                                                                                      : BUILD_OTHER;
    buffer_free(&a);
    buffer_free(&b);
    return match;
}

enum build_match daemon_process_build(int pid) {
    /* The link still leads to the old file after an upgrade has replaced it. */
    const struct proc_path exe = proc_path(pid, "exe");
    char program[PATH_MAX];
    struct stat running, installed;
    if (install_find_daemon(program, NULL) || stat(program, &installed) || stat(exe.text, &running))
        return BUILD_UNKNOWN;
    if (running.st_dev == installed.st_dev && running.st_ino == installed.st_ino)
        return BUILD_SAME;
    return running.st_size == installed.st_size ? compare_bytes(exe.text, program) : BUILD_OTHER;
}

bool daemon_process_is_supervised(int pid) {
    struct buffer words = {0};
    bool supervised =
        !text_file_read(proc_path(pid, "cmdline").text, &words, NULL) && words.size &&
        !memmem(words.data, words.size, DAEMON_HANDOVER_OPTION, sizeof DAEMON_HANDOVER_OPTION);
    buffer_free(&words);
    return supervised;
}

void daemon_process_adopt_settings(int pid) {
    struct buffer variables = {0};
    if (text_file_read(proc_path(pid, "environ").text, &variables, NULL))
        buffer_clear(&variables);
    /* The old token would outrank a new one that is given in a file. */
    bool has_token = getenv(ENV_TOKEN) || getenv(ENV_TOKEN_FILE);
    for (size_t at = 0; at < variables.size;) {
        char *value = variables.data + at;
        at += strlen(value) + 1;
        const char *name = strsep(&value, "=");
        /* Our own variables have led us to its files, and its path may be relative. */
        bool is_ours =
            strcmp(name, ENV_HOME) == 0 || (has_token && text_starts_with(name, ENV_TOKEN));
        if (value && text_starts_with(name, "AMPPROF_") && !is_ours)
            setenv(name, value, 0);
    }
    buffer_free(&variables);
}
