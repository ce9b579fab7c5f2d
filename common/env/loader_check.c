/* Tells from the start of a program's file whether its loader can take the shim. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/env/child_env.h"

enum { SCRIPT_DEPTH_MAX = 4 };

/* Linkers put the loader's name right after the program headers, so it is within these bytes. */
union file_start {
    Elf64_Ehdr elf;
    char text[2048];
};

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker defines it
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static size_t read_start(const char *path, union file_start *start) {
    *start = (union file_start){.text = ""};
    /* Only what can be run is opened: opening a device or a pipe has effects. */
    int fd = access(path, X_OK) ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return 0;
    ssize_t size = pread(fd, start->text, sizeof start->text - 1, 0);
    close(fd);
    return size > 0 ? (size_t)size : 0;
}

static size_t search_path(const char *name, union file_start *start) {
    const char *folders = getenv("PATH");
    char path[PATH_MAX];
    size_t size = 0;
    for (const char *at = folders ? folders : "/bin:/usr/bin"; !size && at;) {
        size_t length = strcspn(at, ":");
        if (length + strlen(name) + 2 <= sizeof path) {
            stpcpy(stpcpy(mempcpy(path, at, length), length ? "/" : ""), name);
            size = read_start(path, start);
        }
        at = at[length] ? at + length + 1 : NULL;
    }
    return size;
}

static bool names_loader(const union file_start *start, const char *loader) {
    return memmem(start->text, sizeof start->text, loader, strlen(loader)) != NULL;
}

bool loader_takes_shim(const char *program, enum program_lookup lookup) {
    union file_start start;
    bool searches = lookup == PROGRAM_IS_IN_PATH && !strchr(program, '/');
    size_t size = searches ? search_path(program, &start) : read_start(program, &start);
    for (int i = 0; size && i < SCRIPT_DEPTH_MAX && text_starts_with(start.text, "#!"); i++) {
        char interpreter[sizeof start.text];
        const char *name = start.text + 2 + strspn(start.text + 2, " \t");
        *(char *)mempcpy(interpreter, name, strcspn(name, " \t\n")) = '\0';
        size = read_start(interpreter, &start);
    }
    if (!size || !text_starts_with(start.text, ELFMAG) || !names_loader(&start, "/ld-"))
        return true;
    return start.elf.e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS] &&
           start.elf.e_machine == __ehdr_start.e_machine && !names_loader(&start, "/ld-musl");
}
