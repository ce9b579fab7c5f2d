#include "shim/children.h"

#include <alloca.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/env/child_env.h"
#include "common/env/job_env.h"
#include "common/env/token.h"
#include "shim/attributes.h"

enum { VARIABLES_MAX = 32 };

/* Copies, because a job that sets its title overwrites the environment that it started with. */
static struct {
    const char *shim;
    const char *run_mark; /* a child that has such a variable has been told its run, or another */
    char *variables[VARIABLES_MAX + 1];
    size_t text_used;
    char text[8 * PATH_MAX];
} started;

static char *remember(const char *text, size_t length) {
    if (length >= sizeof started.text - started.text_used)
        return NULL;
    char *copy = memcpy(started.text + started.text_used, text, length);
    started.text_used += length + 1;
    return copy;
}

bool children_is_our_variable(const char *entry) {
    if (text_starts_with(entry, ENV_CUDA_INJECTION "="))
        return job_env_is_shim(entry, strlen(entry));
    return text_starts_with(entry, ENV_PREFIX);
}

const char *children_find_shim(size_t *length) {
    const char *list = job_env_get(ENV_PRELOAD);
    return list && !job_env_is_disabled() ? child_env_find_shim(list, length) : NULL;
}

/* A job may keep the token from a child on purpose. That child's journal is sent for it. */
static bool is_handed_on(const char *entry) {
    return children_is_our_variable(entry) && !text_starts_with(entry, ENV_TOKEN);
}

bool children_prepare(void) {
    size_t length, count = 0;
    const char *shim = children_find_shim(&length);
    if (!shim)
        return false;
    started.shim = remember(shim, length);
    started.run_mark = getenv(ENV_SOCKET) ? ENV_SOCKET "=" : ENV_PREFIX;
    for (char **entry = environ; *entry && count < VARIABLES_MAX; entry++)
        if (is_handed_on(*entry) && (started.variables[count] = remember(*entry, strlen(*entry))))
            count++;
    return started.shim != NULL;
}

static struct child_env plan(const char *program, enum program_lookup lookup, char *const *given) {
    KEEP_ERRNO;
    bool lacks_run = !child_env_find(given, started.run_mark);
    bool is_left_out = !lacks_run && !child_env_find(given, ENV_PRELOAD "=");
    /* After a chroot, the shim's path may lead nowhere. */
    bool is_followed = !is_left_out &&
                       (!strchr(started.shim, '/') || access(started.shim, R_OK) == 0) &&
                       (!program || loader_takes_shim(program, lookup));
    return (struct child_env){given, is_followed ? started.shim : NULL,
                              is_followed && lacks_run ? started.variables : NULL};
}

/* Declares `environment`, which the program is to be started with, on the caller's stack. */
#define DECLARE_ENVIRONMENT(program, lookup, given)                                                \
    const struct child_env planned = plan(program, lookup, given);                                 \
    char **environment = child_env_make(&planned, alloca(child_env_size(&planned)))

static int on_execve(const char *path, char *const *arguments, char *const *given) {
    DECLARE_ENVIRONMENT(path, PROGRAM_IS_PATH, given);
    return execve(path, arguments, environment);
}

static int on_execvpe(const char *file, char *const *arguments, char *const *given) {
    DECLARE_ENVIRONMENT(file, PROGRAM_IS_IN_PATH, given);
    return execvpe(file, arguments, environment);
}

static int on_fexecve(int fd, char *const *arguments, char *const *given) {
    DECLARE_ENVIRONMENT(NULL, PROGRAM_IS_PATH, given);
    return fexecve(fd, arguments, environment);
}

static bool is_current(char *const *environment) {
    char *const *current = environ;
    for (; *environment; environment++)
        if (!current || *current++ != *environment)
            return false;
    return true;
}

/* A program may have an execvpe of its own, which sets `environ` and comes back here. */
static int on_execv(const char *path, char *const *arguments) {
    DECLARE_ENVIRONMENT(path, PROGRAM_IS_PATH, environ);
    return is_current(environment) ? execv(path, arguments) : execve(path, arguments, environment);
}

static int on_execvp(const char *file, char *const *arguments) {
    DECLARE_ENVIRONMENT(file, PROGRAM_IS_IN_PATH, environ);
    return is_current(environment) ? execvp(file, arguments)
                                   : execvpe(file, arguments, environment);
}

static int exec_list(__typeof__(execve) *exec, const char *program, const char *first, va_list rest,
                     bool ends_with_environment) {
    size_t count = 1; /* with the NULL */
    va_list copy;
    va_copy(copy, rest);
    for (const char *argument = first; argument; argument = va_arg(copy, const char *))
        count++;
    va_end(copy);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(program, arguments, ends_with_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LIST(name, exec, ends_with_environment)                                        \
    static int name(const char *program, const char *first, ...) {                                 \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, program, first, rest, ends_with_environment);                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
DEFINE_EXEC_LIST(on_execl, on_execve, false)
DEFINE_EXEC_LIST(on_execle, on_execve, true)
DEFINE_EXEC_LIST(on_execlp, on_execvpe, false)

static int on_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const *arguments,
                          char *const *given) {
    DECLARE_ENVIRONMENT(path, PROGRAM_IS_PATH, given);
    return posix_spawn(pid, path, actions, attributes, arguments, environment);
}

static int on_posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const *arguments,
                           char *const *given) {
    DECLARE_ENVIRONMENT(file, PROGRAM_IS_IN_PATH, given);
    return posix_spawnp(pid, file, actions, attributes, arguments, environment);
}

static void append_quoted(struct buffer *line, const char *text) {
    buffer_append_text(line, " '");
    for (; *text; text++)
        buffer_append(line, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_append_text(line, "'");
}

/* `system` and `popen` take no environment, so their shell sets what is missing and starts again.
 * Gives the command as it is if nothing is missing. */
static const char *followed_command(const char *command, struct buffer *line) {
    DECLARE_ENVIRONMENT("/bin/sh", PROGRAM_IS_PATH, environ);
    char *const *given = planned.given;
    for (char **entry = environment; command && planned.shim && *entry; entry++) {
        if (given && *given && *given++ == *entry)
            continue;
        buffer_append_text(line, line->size ? "" : "export");
        append_quoted(line, *entry);
    }
    if (!line->size)
        return command;
    buffer_append_text(line, "; exec /bin/sh -c");
    append_quoted(line, command);
    buffer_append_text(line, " sh");
    return line->failed ? command : buffer_text(line);
}

static int on_system(const char *command) {
    SCOPED(buffer) line = {0};
    return system(followed_command(command, &line)); // NOLINT(cert-env33-c): the job's call
}

static FILE *on_popen(const char *command, const char *mode) {
    SCOPED(buffer) line = {0};
    return popen(followed_command(command, &line), mode); // NOLINT(cert-env33-c): likewise
}

const struct replacement children_replacements[] = {
    {REPLACE(execve, on_execve)},
    {REPLACE(execv, on_execv)},
    {REPLACE(execvp, on_execvp)},
    {REPLACE(execvpe, on_execvpe)},
    {REPLACE(execl, on_execl)},
    {REPLACE(execle, on_execle)},
    {REPLACE(execlp, on_execlp)},
    {REPLACE(fexecve, on_fexecve)},
    {REPLACE(posix_spawn, on_posix_spawn)},
    {REPLACE(posix_spawnp, on_posix_spawnp)},
    {REPLACE(system, on_system)},
    {REPLACE(popen, on_popen)},
    {0},
};
