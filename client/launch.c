#include "client/launch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/git.h"
#include "client/run_id.h"
#include "client/secrets.h"
#include "client/tracker_env.h"
#include "common/clock.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/job_env.h"
#include "common/notes.h"
#include "common/text.h"

enum { LABEL_MAX = 255, TAG_VALUE_MAX = 1024, TRACKER_TAGS_MAX = 32, COMMIT_DIGITS = 12 };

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
        return fail(error, EINVAL, "--run-id takes " ID_RULE ", not '%s'", options->run_id);
    int result = 0;
    for (size_t i = 0; !result && i < COUNT_OF(labels); i++)
        if (labels[i][1])
            result = check_text(labels[i][0], labels[i][1], strlen(labels[i][1]), LABEL_MAX, error);
    for (size_t i = 0; !result && i < options->tags.count; i++)
        result = check_tag(options->tags.items[i], error);
    return result;
}

/* The argument of `bash -c` can end like a script's name too, and hold a secret. */
static bool is_plain_name(const char *word) {
    return word[0] != '-' &&
           (!strpbrk(text_file_name(word), " \t\n=;:") || access(word, F_OK) == 0);
}

/* "train" for `python src/train.py`, and the module for `python -m pkg.train`. */
static void name_after_script(const char *const *command, char *name, size_t size) {
    const char *found = command[0] ? command[0] : "";
    size_t suffix = 0;
    for (size_t i = 0; command[i]; i++) {
        const char *word = command[i];
        bool is_launcher = text_starts_with(word, "torch.") || text_starts_with(word, "paddle.");
        bool is_module = i && strcmp(command[i - 1], "-m") == 0 && !is_launcher;
        bool is_script = text_ends_with(word, ".py") || text_ends_with(word, ".sh");
        if ((is_module || is_script) && is_plain_name(word)) {
            found = word;
            suffix = is_script ? strlen(".py") : 0;
            break;
        }
    }
    snprintf(name, size, "%.*s", (int)(strlen(text_file_name(found)) - suffix),
             text_file_name(found));
}

/* An empty value, as from an unset shell variable, asks for the default. */
static const char *or_else(const char *value, const char *otherwise) {
    return value && *value ? value : otherwise;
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

/* Cut to the limits only after masking, which needs to see a secret whole. */
static void set_tag(cJSON *tags, const char *key, const char *value) {
    char stored_key[LABEL_MAX + 1], stored_value[TAG_VALUE_MAX + 1];
    struct buffer masked = {0};
    secrets_mask_tag(&masked, key, value);
    utf8_copy(stored_key, sizeof stored_key, key);
    utf8_copy(stored_value, sizeof stored_value, buffer_text(&masked));
    if (!masked.failed)
        add_note(tags, stored_key, stored_value);
    buffer_free(&masked);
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
        if (tag->string[0] && cJSON_GetArraySize(tags) < TRACKER_TAGS_MAX)
            set_tag(tags, tag->string, tag->valuestring);
    launch_set_tags(given, tags);
    cJSON_ArrayForEach(tag, tags) {
        char key[NOTE_KEY_MAX];
        snprintf(key, sizeof key, NOTE_TAG_PREFIX "%s", tag->string);
        add_note(notes, key, tag->valuestring);
    }
    cJSON_Delete(defaults);
    cJSON_Delete(tags);
}

cJSON *launch_describe(const struct launch_options *options) {
    cJSON *notes = cJSON_CreateObject();
    struct git_state git;
    git_read_state(&git);
    char script[LABEL_MAX + 1], commit[COMMIT_DIGITS + 1];
    name_after_script(options->command, script, sizeof script);
    snprintf(commit, sizeof commit, "%.*s", COMMIT_DIGITS, git.commit);
    char model[LABEL_MAX + 1], name[LABEL_MAX + 1];
    utf8_copy(model, sizeof model,
              or_else(tracker_env_model(), or_else(git.repository, or_else(script, "job"))));
    utf8_copy(name, sizeof name, or_else(tracker_env_name(), ""));
    const char *const labels[][2] = {{NOTE_MODEL, or_else(options->model, model)},
                                     {NOTE_VERSION, or_else(options->version, commit)},
                                     {NOTE_NAME, or_else(options->name, name)},
                                     {NOTE_GIT_COMMIT, git.commit},
                                     {NOTE_GIT_BRANCH, git.branch},
                                     {NOTE_GIT_DIRTY, git.dirty}};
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
        job_env_note_rank(journal);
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
    journal->header->updated_ms = wall_ms();
    if (killed)
        note_number(journal, NOTE_EXIT_SIGNAL, WTERMSIG(wait_status));
    note_number(journal, NOTE_EXIT_CODE,
                killed ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
    journal->header->state = STATE_EXITED;
}
