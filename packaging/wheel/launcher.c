/* The `ampprof` command of a wheel. It becomes the program in the package's bin/.
 *
 * It is no Python script, because Python changes the environment and forgets which signals were
 * ignored, and the job would inherit that. Several Pythons can share one folder of commands, so it
 * takes the package that holds the file BUILD_MARK, whose name only this build has. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Where installers put packages, as seen from where they put commands. */
static const char *const places[] = {
    "../lib*/py*/*-packages", /* an environment, --user and --prefix */
    "..",                     /* --target */
    "../lib/python",          /* --home */
    "../..",                  /* the unpacked wheel, to which uv can link */
};

/* The folder of `path`, as a pattern that matches only itself. */
static void quote_folder(char *pattern, const char *path) {
    for (const char *end = strrchr(path, '/'); path < end; path++) {
        if (strchr("*?[\\", *path))
            *pattern++ = '\\';
        *pattern++ = *path;
    }
    *pattern = '\0';
}

int main(int argc, char **argv) {
    (void)argc;
    char self[PATH_MAX] = "", folder[2 * PATH_MAX], path[3 * PATH_MAX];
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        perror("ampprof: cannot find ampprof's own folder through /proc/self/exe");
        return EXIT_NOT_FOUND;
    }
    quote_folder(folder, self);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        glob_t found;
        snprintf(path, sizeof path, "%s/%s/ampprof/bin/" BUILD_MARK, folder, places[i]);
        if (glob(path, 0, NULL, &found))
            continue;
        const char *mark = found.gl_pathv[0];
        snprintf(path, sizeof path, "%.*s/ampprof", (int)(strrchr(mark, '/') - mark), mark);
        execv(path, argv);
        fprintf(stderr, "ampprof: cannot run %s: %s\n", path, strerror(errno));
        return EXIT_CANNOT_RUN;
    }
    fprintf(stderr,
            "ampprof: cannot find the Python package that %s was installed with. Link to the "
            "command in place of copying it, install ampprof again, or use 'python -m ampprof'\n",
            self);
    return EXIT_NOT_FOUND;
}
