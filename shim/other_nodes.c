/* Makes the launchers that hand only some variables to other nodes hand on ampprof's too, each by
 * its own means. It happens inside the launcher as that starts, so it sees the files and settings
 * that the launcher will, and the environment of no other program changes. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/filesystem.h"
#include "common/base/text.h"
#include "common/env/child_env.h"
#include "common/env/job_env.h"
#include "common/env/token.h"
#include "shim/attributes.h"
#include "shim/children.h"

/* Adds the names of our variables to the list that `variable` holds, or else to `usual`. */
static void list_names(const char *variable, const char *usual, char separator) {
    SCOPED(buffer) list = {0};
    const char *given = job_env_get(variable) ? job_env_get(variable) : usual;
    if (given)
        buffer_printf(&list, "%s%c", given, separator);
    buffer_append_text(&list, ENV_PRELOAD);
    for (char **entry = environ; *entry; entry++)
        if (children_is_our_variable(*entry))
            buffer_printf(&list, "%c%.*s", separator, (int)strcspn(*entry, "="), *entry);
    if (!list.failed)
        setenv(variable, buffer_text(&list), 1);
}

#define OPEN_MPI_4_LIST "OMPI_MCA_mca_base_env_list"

static bool names_a_list(const char *text) {
    return strstr(text, "mca_base_env_list") || strstr(text, "mca_base_envar_file_prefix") ||
           strstr(text, "mca_base_param_file") || strstr(text, "mca_param_files");
}

static bool file_names_a_list(const char *folder, const char *name) {
    SCOPED(buffer) path = {0}, text = {0};
    buffer_printf(&path, "%s/%s", folder ? folder : "", name);
    bool does = false;
    char *rest = filesystem_read(&text, buffer_text(&path)) ? NULL : text.data;
    for (char *line; !does && (line = strsep(&rest, "\n"));)
        does = names_a_list(strsep(&line, "#"));
    return does;
}

/* Whether variables may be listed in a place that we cannot add to. */
static bool open_mpi_4_has_other_list(char *const *arguments) {
    for (; *arguments; arguments++)
        if (names_a_list(*arguments) ||
            text_in_list(*arguments, strlen(*arguments), "-tune --tune -am --am"))
            return true;
    for (char **entry = environ; *entry; entry++)
        if (names_a_list(*entry) && !text_starts_with(*entry, OPEN_MPI_4_LIST "=") &&
            !text_starts_with(*entry, OPEN_MPI_4_LIST "_internal="))
            return true;
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0)
        folder[text_file_name(folder) - folder] = '\0';
    return file_names_a_list(job_env_get("HOME"), ".openmpi/mca-params.conf") ||
           file_names_a_list(job_env_get("OPAL_PREFIX"), "etc/openmpi-mca-params.conf") ||
           file_names_a_list(folder, "../etc/openmpi-mca-params.conf") ||
           file_names_a_list("/etc/openmpi", "openmpi-mca-params.conf");
}

/* Version 4 aborts a job that has both -x and the public list. Its internal list counts as -x, and
 * would replace that of a tune file. Version 5 harvests variables by name, whatever else is set. */
static void prepare_open_mpi(char *const *arguments) {
    if (!open_mpi_4_has_other_list(arguments))
        list_names(job_env_get(OPEN_MPI_4_LIST) ? OPEN_MPI_4_LIST : OPEN_MPI_4_LIST "_internal",
                   NULL, ';');
    list_names("PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*", ',');
}

/* DeepSpeed logs what it hands on, and puts it into a shell's command as it is. */
static bool is_fit_for_deepspeed(const char *entry) {
    return children_is_our_variable(entry) && !text_starts_with(entry, ENV_TOKEN "=") &&
           !strpbrk(entry, "\"$`\\\r\n");
}

/* Appends the user's own lines, from the files that DeepSpeed would read. */
static void read_deepspeed_files(struct buffer *lines, const char *name) {
    const char *const folders[] = {job_env_get("HOME"), "."};
    SCOPED(buffer) path = {0}, text = {0};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        buffer_clear(&path);
        buffer_printf(&path, "%s/%s", *name == '/' || !folders[i] ? "" : folders[i], name);
        if (filesystem_read(&text, buffer_text(&path)) == 0)
            buffer_printf(lines, "%s\n", text.data);
    }
    lines->failed |= path.failed || text.failed;
}

/* The variable replaces the name of the user's files, so ours has their lines too. It is in memory,
 * and goes with the launcher. */
static void prepare_deepspeed(const char *shim) {
    const char *name = job_env_get("DS_ENV_FILE");
    SCOPED(buffer) lines = {0}, given = {0}, ours = {0};
    read_deepspeed_files(&lines, name ? name : ".deepspeed_env");
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            buffer_append(&given, (const void *)&line, sizeof line);
    for (char **entry = environ; *entry; entry++)
        if (is_fit_for_deepspeed(*entry))
            buffer_append(&ours, (const void *)entry, sizeof *entry);
    const char *const end = NULL;
    buffer_append(&given, (const void *)&end, sizeof end);
    buffer_append(&ours, (const void *)&end, sizeof end);

    const struct child_env env = {(char **)(void *)given.data, shim, (char **)(void *)ours.data};
    void *room = lines.failed || given.failed || ours.failed ? NULL : malloc(child_env_size(&env));
    int file = room ? (int)syscall(SYS_memfd_create, "deepspeed_env", 0) : -1;
    if (file >= 0) {
        bool is_whole = true;
        for (char **entry = child_env_make(&env, room); *entry; entry++)
            is_whole &= dprintf(file, "%s\n", *entry) > 0;
        char path[48];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
        if (is_whole && access(path, R_OK) == 0)
            setenv("DS_ENV_FILE", path, 1);
    }
    free(room);
}

static bool is_named(const char *path, const char *names) {
    const char *name = text_file_name(path);
    return text_in_list(name, strcspn(name, "."), names);
}

/* The script or module that Python is given. */
static bool runs_deepspeed(char *const *arguments) {
    if (!text_starts_with(text_file_name(*arguments++), "python"))
        return false;
    while (*arguments && **arguments == '-')
        arguments++;
    const char *name = *arguments ? text_file_name(*arguments) : "";
    return text_in_list(name, strlen(name), "deepspeed ds deepspeed.launcher.runner");
}

/* glibc gives a constructor the program's arguments. No other thread runs yet. */
__attribute__((constructor)) static void prepare_launcher(int count, char **arguments) {
    bool is_mpi = count > 0 && is_named(arguments[0], "mpirun mpiexec orterun");
    if (!is_mpi && !(count > 0 && runs_deepspeed(arguments)))
        return;
    KEEP_ERRNO;
    size_t length;
    const char *found = children_find_shim(&length);
    char *shim = found ? strndup(found, length) : NULL;
    if (shim && is_mpi)
        prepare_open_mpi(arguments);
    else if (shim)
        prepare_deepspeed(shim);
    free(shim);
}
