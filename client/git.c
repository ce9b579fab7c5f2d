#include "client/git.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/child.h"
#include "common/text.h"

/* The job waits for this, and `status` can take minutes on a large or remote checkout. */
enum { GIT_TIMEOUT_MS = 1000 };

static void drop_warnings(const void *unused) {
    (void)unused;
    silence_fd(STDERR_FILENO);
}

/* The caller frees `output`, which is empty on failure. */
static int ask_git(const char *const *argv, struct buffer *output) {
    struct child_result run;
    int result = child_run(argv, drop_warnings, NULL, deadline_in(GIT_TIMEOUT_MS), &run, NULL);
    if (!result && (run.wait_status != 0 || !run.output.size))
        result = -EIO;
    if (result)
        buffer_free(&run.output);
    *output = run.output;
    return result;
}

/* A linked worktree takes the name of the repository that it belongs to. */
static void find_name(char *lines, struct git_state *state) {
    char *top = strsep(&lines, "\n"), *common = strsep(&lines, "\n");
    if (common && common[0] == '/' && text_ends_with(common, "/.git")) {
        common[strlen(common) - strlen("/.git")] = '\0';
        top = common;
    }
    snprintf(state->repository, sizeof state->repository, "%s", text_file_name(top));
}

static void copy_field(const char *line, const char *prefix, char *field, size_t size) {
    /* "(initial)" and "(detached)" stand for none. */
    if (text_starts_with(line, prefix) && line[strlen(prefix)] != '(')
        snprintf(field, size, "%s", line + strlen(prefix));
}

static void read_status(char *lines, struct git_state *state) {
    state->dirty[0] = '0';
    for (const char *line; (line = strsep(&lines, "\n"));) {
        copy_field(line, "# branch.oid ", state->commit, sizeof state->commit);
        copy_field(line, "# branch.head ", state->branch, sizeof state->branch);
        if (line[0] && line[0] != '#')
            state->dirty[0] = '1';
    }
}

void git_read_state(struct git_state *state) {
    static const char *const place[] = {"git", "rev-parse", "--show-toplevel", "--git-common-dir",
                                        NULL};
    static const char *const status[] = {
        "git",      "--no-optional-locks",  "status", "--porcelain=v2",
        "--branch", "--untracked-files=no", NULL};
    static const char *const head[] = {"git", "rev-parse", "--verify", "HEAD", NULL};
    struct buffer output;
    *state = (struct git_state){0};
    if (ask_git(place, &output))
        return;
    find_name(output.data, state);
    buffer_free(&output);
    if (ask_git(status, &output) == 0)
        read_status(output.data, state);
    else if (ask_git(head, &output) == 0)
        snprintf(state->commit, sizeof state->commit, "%.*s", (int)strcspn(output.data, "\n"),
                 output.data);
    buffer_free(&output);
}
