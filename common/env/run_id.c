#include "common/env/run_id.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/filesystem.h"
#include "common/env/job_env.h"
#include "common/env/process.h"
#include "common/model/frameworks.h"

/* The launcher is the nearest ancestor that did not itself start with the variable. A variable that
 * someone set by hand must not merge all the jobs of their shell. Its value cannot be the id: that
 * is a constant unless the user chooses one. */
static int64_t find_launcher(struct buffer *scratch, const struct framework_facts *framework) {
    int64_t pid = job_env_get(framework->launcher_variable) ? getppid() : -1;
    for (int i = 0; i < ANCESTORS_MAX && pid > 0; i++) {
        if (process_read(scratch, pid, "environ"))
            break;
        if (!process_find_variable(scratch, framework->launcher_variable))
            return process_has_library(scratch, pid, framework->library) ? pid : -1;
        pid = process_stat_field(scratch, pid, STAT_PARENT);
    }
    return -1;
}

uint64_t run_id_hash_namespace(uint64_t hash, const char *kind) {
    SCOPED(buffer) boot = {0};
    char path[32], name[64] = "";
    snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    if (filesystem_read(&boot, "/proc/sys/kernel/random/boot_id") ||
        readlink(path, name, sizeof name - 1) < 0)
        gethostname(name, sizeof name - 1);
    return id_hash(id_hash(hash, buffer_text(&boot)), name);
}

/* Random if there is no such process. */
static void name_after_process(char id[ID_MAX + 1], struct buffer *scratch, int64_t pid,
                               const char *const *labels) {
    int64_t started = pid > 0 ? process_stat_field(scratch, pid, STAT_START_TIME) : -1;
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
    SCOPED(buffer) scratch = {0};
    int64_t pid = -1;
    for (size_t i = 0; pid < 0 && i < FRAMEWORK_COUNT; i++)
        pid = find_launcher(&scratch, &frameworks[i]);
    name_after_process(id, &scratch, pid, labels);
}

bool run_id_of_family(char id[ID_MAX + 1]) {
    SCOPED(buffer) scratch = {0};
    int64_t top = getpid(), pid = getppid();
    for (int i = 0; i < ANCESTORS_MAX && pid > 0; i++) {
        if (process_classify(&scratch, pid) == PROCESS_PROFILED)
            top = pid;
        pid = process_stat_field(&scratch, pid, STAT_PARENT);
    }
    name_after_process(id, &scratch, top, (const char *const[]){"family", NULL});
    return top == getpid();
}
