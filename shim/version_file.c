#include "shim/version_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

void version_file_read(const char *neighbour, const char *name, const char *variable, char *version,
                       size_t size) {
    version[0] = '\0';
    if (!neighbour)
        return;
    char path[PATH_MAX], source[4096];
    snprintf(path, sizeof path, "%.*s%s", (int)(text_file_name(neighbour) - neighbour), neighbour,
             name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, source, sizeof source - 1);
    close(fd);
    source[length > 0 ? length : 0] = '\0';
    for (const char *line = source; *line; line += strspn(line, "\r\n")) {
        const char *quote = line + strcspn(line, "'\"\r\n");
        if (text_starts_with(line, variable) && (*quote == '\'' || *quote == '"')) {
            snprintf(version, size, "%.*s", (int)strcspn(quote + 1, "'\"\r\n"), quote + 1);
            return;
        }
        line += strcspn(line, "\r\n");
    }
}
