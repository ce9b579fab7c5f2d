#include "client/install.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/id.h"
#include "common/paths.h"

static int find_beside_client(char path[PATH_MAX], const char *name, int access_mode,
                              struct error *error) {
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - NAME_MAX);
    if (length < 0)
        return fail_errno(error, "cannot find ampprof's own folder through /proc/self/exe");
    char *slash = memrchr(path, '/', (size_t)length);
    snprintf(slash ? slash + 1 : path, NAME_MAX, "%s", name);
    return access(path, access_mode) ? fail_errno(error, "cannot use %s", path) : 0;
}

int install_find_daemon(char path[PATH_MAX], struct error *error) {
    return find_beside_client(path, "ampprofd", X_OK, error);
}

/* The loader splits LD_PRELOAD at spaces and colons and expands '$', with no way to quote them. */
static int link_from_plain_path(char path[PATH_MAX], struct error *error) {
    char folder[PATH_MAX], link[PATH_MAX];
    int result = paths_private_folder(folder, error);
    if (result)
        return result;
    /* One link for each installation, so that none changes under a running job. */
    snprintf(link, sizeof link, "%.64s/libampprof-%016llx.so", folder,
             (unsigned long long)id_hash(ID_HASH_START, path));
    if (symlink(path, link) && errno != EEXIST)
        return fail_errno(error, "LD_PRELOAD cannot hold the path %s, and %s cannot be made", path,
                          link);
    snprintf(path, PATH_MAX, "%s", link);
    return 0;
}

int install_find_shim(char path[PATH_MAX], struct error *error) {
    int result = find_beside_client(path, "libampprof.so", R_OK, error);
    return !result && strpbrk(path, " :$") ? link_from_plain_path(path, error) : result;
}
