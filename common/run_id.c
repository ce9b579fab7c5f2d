#include "common/run_id.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/filesystem.h"
#include "common/job_env.h"
#include "common/text.h"

/* A variable that a launcher gives its ranks, and a library that shows it to be that launcher. The
 * value cannot be the id: it is a constant unless the user chooses one. */
static const struct launcher {
    const char *variable, *library;
} launchers[] = {{"TORCHELASTIC_RUN_ID", "/libtorch"}, {"PADDLE_LOCAL_RANK", "/libpaddle"}};

enum { ANCESTORS_MAX = 16, STAT_PARENT = 4, STAT_START_TIME = 22 };

static int read_process_file(struct buffer *content, int64_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%lld/%s", (long long)pid, name);
    return filesystem_read(content, path);
}

/* A numeric field of /proc/PID/stat, counted as in proc(5); -1 if it cannot be read. */
static int64_t stat_field(struct buffer *scratch, int64_t pid, int number) {
    /* The second field, in parentheses, may hold anything. */
    char *rest = read_process_file(scratch, pid, "stat") ? NULL : strrchr(scratch->data, ')');
    const char *field = NULL;
    for (int i = 2; rest && i <= number; i++)
        field = strsep(&rest, " ");
    int64_t value;
    return rest && field && text_to_number(field, INT64_MAX, &value) == 0 ? value : -1;
}

static bool has_variable(const struct buffer *environment, const char *name) {
    for (size_t at = 0; at < environment->size; at += strlen(environment->data + at) + 1)
        if (text_starts_with(environment->data + at, name) &&
            environment->data[at + strlen(name)] == '=')
            return true;
    return false;
}

static bool has_library(struct buffer *scratch, int64_t pid, const char *library) {
    return read_process_file(scratch, pid, "maps") == 0 && strstr(scratch->data, library);
}

/* The launcher is the nearest ancestor that did not itself start with the variable. A variable that
 * someone set by hand must not merge all the jobs of their shell. */
static int64_t find_launcher(struct buffer *scratch, const struct launcher *launcher) {
    int64_t pid = job_env_get(launcher->variable) ? getppid() : -1;
    for (int i = 0; i < ANCESTORS_MAX && pid > 0; i++) {
        if (read_process_file(scratch, pid, "environ"))
            break;
        if (!has_variable(scratch, launcher->variable))
            return has_library(scratch, pid, launcher->library) ? pid : -1;
        pid = stat_field(scratch, pid, STAT_PARENT);
    }
    return -1;
}

uint64_t run_id_hash_namespace(uint64_t hash, const char *kind) {
    struct buffer boot = {0};
    char path[32], name[64] = "";
    snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    if (filesystem_read(&boot, "/proc/sys/kernel/random/boot_id") ||
        readlink(path, name, sizeof name - 1) < 0)
        gethostname(name, sizeof name - 1);
    hash = id_hash(id_hash(hash, buffer_text(&boot)), name);
    buffer_free(&boot);
    return hash;
}

/* Random if there is no such process. */
static void name_after_process(char id[ID_MAX + 1], struct buffer *scratch, int64_t pid,
                               const char *const *labels) {
    int64_t started = pid > 0 ? stat_field(scratch, pid, STAT_START_TIME) : -1;
    if (started < 0) {
        id_generate(id, RUN_ID_DIGITS);
        return;
    }
    char process[48];
    snprintf(process, sizeof process, "%lld %lld", (long long)pid, (long long)started);
    uint64_t hash = id_hash(run_id_hash_namespace(ID_HASH_START, "pid"), process);
    for (; *labels; labels++)
        hash = id_hash(hash, *labels);
    snprintf(id, ID_MAX + 1, "%016llx", (unsigned long long)hash);
}

void run_id_choose(char id[ID_MAX + 1], const char *const *labels) {
    struct buffer scratch = {0};
    int64_t pid = -1;
    for (size_t i = 0; pid < 0 && i < COUNT_OF(launchers); i++)
        pid = find_launcher(&scratch, &launchers[i]);
    name_after_process(id, &scratch, pid, labels);
    buffer_free(&scratch);
}

static bool is_profiled(struct buffer *scratch, int64_t pid) {
    bool has_framework = false;
    if (has_library(scratch, pid, "/libampprof"))
        for (size_t i = 0; i < COUNT_OF(launchers); i++)
            has_framework |= strstr(scratch->data, launchers[i].library) != NULL;
    return has_framework;
}

bool run_id_of_family(char id[ID_MAX + 1]) {
    struct buffer scratch = {0};
    int64_t top = getpid(), pid = getppid();
    for (int i = 0; i < ANCESTORS_MAX && pid > 0; i++) {
        if (is_profiled(&scratch, pid))
            top = pid;
        pid = stat_field(&scratch, pid, STAT_PARENT);
    }
    name_after_process(id, &scratch, top, (const char *const[]){"family", NULL});
    buffer_free(&scratch);
    return top == getpid();
}
