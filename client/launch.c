#include "client/launch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "client/git.h"
#include "client/tracker_env.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/job_env.h"
#include "common/notes.h"
#include "common/run_id.h"
#include "common/secrets.h"
#include "common/text.h"

enum { TRACKER_TAGS_MAX = 32 };

static int check_text(const char *what, const char *text, size_t length, size_t longest,
                      struct error *error) {
    if (length > longest)
        return fail(error, EINVAL, "%s is %zu bytes long; the limit is %zu", what, length, longest);
    return utf8_is_valid(text) ? 0 : fail(error, EINVAL, "%s is not UTF-8", what);
}

static int check_tag(const char *tag, struct error *error) {
    size_t key_length = strcspn(tag, "=");
    if (!key_length || !tag[key_length])
        return fail(error, EINVAL, "--tag takes KEY=VALUE, not '%s'", tag);
    const char *value = tag + key_length + 1;
    int result = check_text("a tag's value", value, strlen(value), TAG_VALUE_MAX, error);
    return result ? result : check_text("a tag's key", tag, key_length, LABEL_MAX, error);
}

int launch_check(const struct launch_options *options, struct error *error) {
    const char *const labels[][2] = {{"--model", options->model},
                                     {"--model-version", options->version},
                                     {"--name", options->name}};
    if (options->run_id && !id_may_be_chosen(options->run_id))
        return fail(error, EINVAL, "--run-id and " ENV_RUN_ID " take " ID_RULE ", not '%s'",
                    options->run_id);
    int result = 0;
    for (size_t i = 0; !result && i < COUNT_OF(labels); i++)
        if (labels[i][1])
            result = check_text(labels[i][0], labels[i][1], strlen(labels[i][1]), LABEL_MAX, error);
    for (size_t i = 0; !result && i < options->tags.count; i++)
        result = check_tag(options->tags.items[i], error);
    return result;
}

static void add_note(cJSON *notes, const char *key, const char *value) {
    cJSON_DeleteItemFromObjectCaseSensitive(notes, key);
    json_add_text(notes, key, value);
}

static void describe_command(const char *const *command, cJSON *notes) {
    struct buffer text = {0};
    secrets_mask_command(&text, command);
    if (!text.failed)
        add_note(notes, NOTE_COMMAND, buffer_text(&text));
    buffer_free(&text);
}

static void set_tag(void *tags, const char *key, const char *value) {
    struct tag tag;
    if (labels_make_tag(&tag, key, value) == 0)
        add_note(tags, tag.key, tag.value);
}

static void set_default_tag(void *tags, const char *key, const char *value) {
    if (*key && cJSON_GetArraySize(tags) < TRACKER_TAGS_MAX)
        set_tag(tags, key, value);
}

void launch_set_tags(const struct option_list *given, cJSON *tags) {
    for (size_t i = 0; i < given->count; i++) {
        char key[LABEL_MAX + 1];
        int key_length = (int)strcspn(given->items[i], "=");
        snprintf(key, sizeof key, "%.*s", key_length, given->items[i]);
        set_tag(tags, key, given->items[i] + key_length + 1);
    }
}

static void describe_tags(const struct option_list *given, cJSON *notes) {
    cJSON *tags = cJSON_CreateObject(), *defaults = tracker_env_tags();
    const cJSON *tag;
    cJSON_ArrayForEach(tag, defaults)
        set_default_tag(tags, tag->string, tag->valuestring);
    labels_split_tags(ENV_TAGS, set_default_tag, tags);
    launch_set_tags(given, tags);
    cJSON_ArrayForEach(tag, tags) {
        char key[NOTE_KEY_MAX];
        snprintf(key, sizeof key, NOTE_TAG_PREFIX "%s", tag->string);
        add_note(notes, key, tag->valuestring);
    }
    cJSON_Delete(defaults);
    cJSON_Delete(tags);
}

static struct labels chosen_labels(const struct launch_options *options) {
    return labels_with_variables((struct labels){options->model, options->version, options->name});
}

struct scope launch_scope(const struct launch_options *options) {
    return ranks_scope(options->run_id, chosen_labels(options));
}

cJSON *launch_describe(const struct launch_options *options) {
    cJSON *notes = cJSON_CreateObject();
    struct git_state git;
    git_read_state(&git);
    struct label_texts texts;
    labels_complete(chosen_labels(options),
                    (struct label_sources){options->command, git.repository, git.commit}, &texts);
    const char *const labels[][2] = {{NOTE_MODEL, texts.model},     {NOTE_VERSION, texts.version},
                                     {NOTE_NAME, texts.name},       {NOTE_GIT_COMMIT, git.commit},
                                     {NOTE_GIT_BRANCH, git.branch}, {NOTE_GIT_DIRTY, git.dirty}};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (labels[i][1][0])
            add_note(notes, labels[i][0], labels[i][1]);
    describe_tags(&options->tags, notes);
    describe_command(options->command, notes);
    return notes;
}

int launch_begin(struct journal *journal, const char *folder, const struct launch_options *options,
                 struct error *error) {
    cJSON *notes = launch_describe(options);
    char run_id[ID_MAX + 1];
    if (options->run_id)
        snprintf(run_id, sizeof run_id, "%s", options->run_id);
    else
        run_id_choose(run_id, (const char *const[]){text_or(notes, NOTE_MODEL, ""),
                                                    text_or(notes, NOTE_VERSION, ""),
                                                    text_or(notes, NOTE_NAME, ""), NULL});
    int result = notes ? journal_create(journal, folder, ROLE_LAUNCH, run_id) : -ENOMEM;
    if (!result) {
        const cJSON *note;
        cJSON_ArrayForEach(note, notes)
            journal_note(journal, note->string, note->valuestring);
        ranks_note(journal, launch_scope(options).text);
    }
    cJSON_Delete(notes);
    return result ? fail(error, ENOMEM, "out of memory") : 0;
}

static void note_number(struct journal *journal, const char *key, int number) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    journal_note(journal, key, text);
}

void launch_end(struct journal *journal, int wait_status) {
    bool killed = WIFSIGNALED(wait_status);
    if (killed)
        note_number(journal, NOTE_EXIT_SIGNAL, WTERMSIG(wait_status));
    note_number(journal, NOTE_EXIT_CODE,
                killed ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
    journal_end(journal);
}
