#include "common/env/process.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/filesystem.h"
#include "common/base/text.h"
#include "common/model/frameworks.h"

int process_read(struct buffer *scratch, int64_t pid, const char *name) {
    char path[96];
    snprintf(path, sizeof path, "/proc/%lld/%s", (long long)pid, name);
    return filesystem_read(scratch, path);
}

int64_t process_stat_field(struct buffer *scratch, int64_t pid, int number) {
    /* The second field, in parentheses, may hold anything. */
    char *rest = process_read(scratch, pid, "stat") ? NULL : strrchr(scratch->data, ')');
    const char *field = NULL;
    for (int i = 2; rest && i <= number; i++)
        field = strsep(&rest, " ");
    int64_t value;
    return rest && field && text_to_number(field, INT64_MAX, &value) == 0 ? value : -1;
}

const char *process_find_variable(const struct buffer *environment, const char *name) {
    BUFFER_EACH_TEXT(entry, *environment)
        if (text_starts_with(entry, name) && entry[strlen(name)] == '=')
            return entry + strlen(name) + 1;
    return NULL;
}

const char *process_find_ancestors_option(struct buffer *scratch, const char *option) {
    int64_t pid = getppid();
    for (int i = 0; i < ANCESTORS_MAX && pid > 0 && !process_read(scratch, pid, "cmdline"); i++) {
        for (size_t at = 0, next; at < scratch->size; at = next) {
            next = at + strlen(scratch->data + at) + 1;
            if (next < scratch->size && strcmp(scratch->data + at, option) == 0)
                return scratch->data + next;
        }
        pid = process_stat_field(scratch, pid, STAT_PARENT);
    }
    return NULL;
}

bool process_has_library(struct buffer *scratch, int64_t pid, const char *library) {
    return process_read(scratch, pid, "maps") == 0 && strstr(buffer_text(scratch), library);
}

enum process_kind process_classify(struct buffer *scratch, int64_t pid) {
    /* The stack comes last. Without it, the process ended while its list was being read. */
    bool is_whole = process_has_library(scratch, pid, "[stack]");
    for (size_t id = 0; is_whole && id < FRAMEWORK_COUNT; id++)
        if (strstr(scratch->data, frameworks[id].library))
            return strstr(scratch->data, SHIM_LIBRARY) ? PROCESS_PROFILED : PROCESS_UNSEEN;
    return PROCESS_WITHOUT_FRAMEWORK;
}
