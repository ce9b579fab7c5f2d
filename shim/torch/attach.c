/* PyTorch's entry in the table of frameworks. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/text.h"
#include "shim/libraries.h"
#include "shim/shim.h"
#include "shim/torch/abi.h"
#include "shim/torch/observer.h"
#include "shim/torch/remarks.h"

/* No C++ symbol holds the version, and Python cannot be called while it is importing torch. So we
 * read torch/version.py, which lies beside the extension module that is being loaded. */
static void read_version(char *version, size_t size) {
    version[0] = '\0';
    const char *module = library_matching("/torch/_C.");
    if (!module)
        return;
    char path[PATH_MAX], source[4096];
    snprintf(path, sizeof path, "%.*sversion.py", (int)(text_file_name(module) - module), module);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, source, sizeof source - 1);
    close(fd);
    source[length > 0 ? length : 0] = '\0';
    for (const char *line = source; *line; line += strspn(line, "\r\n")) {
        const char *quote = line + strcspn(line, "'\"\r\n");
        if (text_starts_with(line, "__version__") && (*quote == '\'' || *quote == '"')) {
            snprintf(version, size, "%.*s", (int)strcspn(quote + 1, "'\"\r\n"), quote + 1);
            return;
        }
        line += strcspn(line, "\r\n");
    }
}

static bool is_too_old(const char *version) {
    static const char *const old[] = {"0.", "1.", "2.0.", "2.1.", "2.2.", "2.3."};
    for (size_t i = 0; i < COUNT_OF(old); i++)
        if (text_starts_with(version, old[i]))
            return true;
    return false;
}

static int check(const char *library_path, const char *version, struct error *error) {
#ifndef __x86_64__
    return fail(error, ENOTSUP, "ampprof hooks it on x86-64 only");
#endif
    if (is_too_old(version))
        return fail(error, ENOTSUP, "ampprof needs 2.4 or later");
    int result = abi_bind(library_path, error);
    return result ? result : abi_probe(error);
}

static int attach(const char *library_path, const char *version, struct error *error) {
    struct error why;
    int result = check(library_path, version, &why);
    if (result)
        return fail(error, -result, "PyTorch%s%s was left alone: %s", *version ? " " : "", version,
                    why.text);
    observer_start();
    return 0;
}

const struct framework torch_framework = {
    .name = "torch",
    .library = "libtorch_python.so",
    .read_version = read_version,
    .attach = attach,
    .on_library = remark_library,
};
