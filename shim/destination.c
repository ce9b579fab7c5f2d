#include "shim/destination.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/filesystem.h"
#include "common/env/job_env.h"
#include "common/env/run_id.h"
#include "common/model/notes.h"
#include "common/secrets/secrets.h"
#include "shim/checkout.h"

enum { ARGUMENTS_MAX = 512 };

static void copy_variable(char *copy, size_t size, const char *name) {
    const char *value = job_env_get(name);
    if (value && strlen(value) < size)
        memcpy(copy, value, strlen(value) + 1);
}

static void note_text(struct journal *journal, const char *key, const char *value) {
    if (*value)
        journal_note(journal, key, value);
}

static void note_tag(void *context, const char *key, const char *value) {
    struct journal *launch = context;
    struct tag tag;
    char note[NOTE_KEY_MAX];
    /* Room is left for the exit code. */
    if (launch->header->note_count < JOURNAL_NOTES / 2 && labels_make_tag(&tag, key, value) == 0) {
        snprintf(note, sizeof note, NOTE_TAG_PREFIX "%s", tag.key);
        journal_note(launch, note, tag.value);
    }
}

static void describe_launch(struct journal *launch, struct labels labels) {
    SCOPED(buffer) line = {0}, masked = {0};
    const char *command[ARGUMENTS_MAX + 1] = {0};
    filesystem_read(&line, "/proc/self/cmdline");
    for (size_t at = 0, i = 0; at < line.size && i < ARGUMENTS_MAX;
         at += strlen(line.data + at) + 1)
        command[i++] = line.data + at;
    struct checkout checkout;
    struct label_texts texts;
    checkout_find(&checkout);
    labels_complete(labels, (struct label_sources){command, checkout.name, checkout.commit},
                    &texts);
    secrets_mask_command(&masked, command);
    note_text(launch, NOTE_MODEL, texts.model);
    note_text(launch, NOTE_VERSION, texts.version);
    note_text(launch, NOTE_NAME, texts.name);
    note_text(launch, NOTE_GIT_COMMIT, checkout.commit);
    note_text(launch, NOTE_GIT_BRANCH, checkout.branch);
    note_text(launch, NOTE_COMMAND, masked.failed ? "" : buffer_text(&masked));
    labels_split_tags(ENV_TAGS, note_tag, launch);
}

/* It runs before the destructor that sends the last reports. A forked child has no launch. */
static void note_exit(int status, void *context) {
    struct journal *launch = context;
    char code[4];
    snprintf(code, sizeof code, "%d", status & 0xFF);
    if (launch->header)
        journal_note(launch, NOTE_EXIT_CODE, code);
}

/* With no folder the counts still stream, and with no daemon they are still journaled. */
static void find_places(struct destination *destination) {
    static struct paths paths;
    bool has_folders = paths_prepare(&paths, NULL) == 0;
    if (!has_folders)
        paths.socket[0] = paths.journals[0] = '\0';
    endpoint_choose(&destination->endpoint, &paths, NULL);
    memcpy(destination->folder, paths.journals, sizeof destination->folder);
}

static void stand_in_for_wrapper(struct destination *destination) {
    const char *chosen = job_env_get(ENV_RUN_ID);
    if (chosen && !id_may_be_chosen(chosen))
        chosen = NULL;
    const struct labels labels = labels_with_variables((struct labels){0});
    destination->scope = ranks_scope(chosen, labels);
    bool is_first = run_id_of_family(destination->run_id);
    if (chosen)
        snprintf(destination->run_id, sizeof destination->run_id, "%s", chosen);
    find_places(destination);
    copy_variable(destination->folder, sizeof destination->folder, ENV_JOURNALS);
    destination->forwards = is_first;
    struct journal *launch = &destination->launch;
    if (is_first &&
        journal_create(launch, destination->folder, ROLE_LAUNCH, destination->run_id) == 0) {
        describe_launch(launch, labels);
        ranks_note(launch, destination->scope.text, (struct group_place){0});
        on_exit(note_exit, launch);
    }
}

/* srun and mpirun carry the wrapper's variables to hosts where its folders mean nothing. */
static bool is_away_from_wrapper(void) {
    const char *wrapper_host = job_env_get(ENV_WRAPPER_HOST);
    char host[HOST_NAME_MAX + 1] = "";
    return wrapper_host && gethostname(host, sizeof host - 1) == 0 &&
           strcmp(host, wrapper_host) != 0;
}

int destination_open(struct destination *destination) {
    const char *address = getenv(ENV_SOCKET);
    if (!address) {
        stand_in_for_wrapper(destination);
        return 0;
    }
    copy_variable(destination->run_id, sizeof destination->run_id, ENV_RUN_ID);
    copy_variable(destination->scope.text, sizeof destination->scope.text, ENV_SCOPE);
    copy_variable(destination->folder, sizeof destination->folder, ENV_JOURNALS);
    endpoint_init(&destination->endpoint, address);
    bool needs_own_places = destination->endpoint.is_remote
                                ? job_env_get(ENV_DAEMON) != NULL
                                : access(destination->folder, W_OK) != 0;
    if (needs_own_places && is_away_from_wrapper()) {
        char unused[ID_MAX + 1];
        find_places(destination);
        destination->forwards = run_id_of_family(unused);
    }
    return id_is_valid(destination->run_id) ? 0 : -EINVAL;
}

void destination_follow_fork(struct destination *destination) {
    const char *chosen = job_env_get(ENV_RUN_ID);
    if (chosen && id_may_be_chosen(chosen))
        copy_variable(destination->run_id, sizeof destination->run_id, ENV_RUN_ID);
}
