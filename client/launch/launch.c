#include "client/launch/launch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "client/launch/git.h"
#include "common/base/text.h"
#include "common/env/job_env.h"
#include "common/env/run_id.h"
#include "common/json/json.h"
#include "common/json/json_tree.h"
#include "common/json/read.h"
#include "common/model/notes.h"
#include "common/secrets/secrets.h"

enum { TRACKER_TAGS_MAX = 32 };

static void check_text(const struct command *command, const char *what, const char *text,
                       size_t length, size_t longest) {
    if (length > longest)
        command_usage_error(command, "%s is %zu bytes long; the limit is %zu", what, length,
                            longest);
    if (!utf8_is_valid(text))
        command_usage_error(command, "%s is not UTF-8", what);
}

static void check_tag(const struct command *command, const char *tag) {
    size_t key_length = strcspn(tag, "=");
    if (!key_length || !tag[key_length])
        command_usage_error(command, "--tag takes KEY=VALUE, not '%s'", tag);
    const char *value = tag + key_length + 1;
    check_text(command, "a tag's value", value, strlen(value), TAG_VALUE_MAX);
    check_text(command, "a tag's key", tag, key_length, LABEL_MAX);
}

bool launch_has_labels(const struct launch_options *options) {
    return options->model || options->version || options->name || options->tags.count;
}

void launch_check(const struct command *command, const struct launch_options *options) {
    const char *const labels[][2] = {{"--model", options->model},
                                     {"--model-version", options->version},
                                     {"--name", options->name}};
    if (options->run_id && !id_may_be_chosen(options->run_id))
        command_usage_error(command, "--run-id and " ENV_RUN_ID " take " ID_RULE ", not '%s'",
                            options->run_id);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (labels[i][1])
            check_text(command, labels[i][0], labels[i][1], strlen(labels[i][1]), LABEL_MAX);
    for (size_t i = 0; i < options->tags.count; i++)
        check_tag(command, options->tags.items[i]);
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
    if (*key && (cJSON_GetArraySize(tags) < TRACKER_TAGS_MAX || member(tags, key)))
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

/* The variables of Weights & Biases and MLflow that become tags. None holds a credential. */
static const struct {
    const char *variable, *key;
} tracker_tags[] = {
    {"WANDB_ENTITY", "wandb.entity"},     {"WANDB_RUN_ID", "wandb.run_id"},
    {"WANDB_RUN_GROUP", "wandb.group"},   {"WANDB_JOB_TYPE", "wandb.job_type"},
    {"WANDB_SWEEP_ID", "wandb.sweep_id"}, {"MLFLOW_EXPERIMENT_ID", "mlflow.experiment_id"},
    {"MLFLOW_RUN_ID", "mlflow.run_id"},
};

/* A JSON object, as the Transformers trainer reads it. */
static void add_mlflow_tags(const char *json, cJSON *tags) {
    cJSON *given = json ? json_parse_exact(json) : NULL;
    JSON_EACH(tag, given) {
        if (!tag->string || cJSON_IsNull(tag) || cJSON_IsObject(tag) || cJSON_IsArray(tag))
            continue;
        char *printed = cJSON_PrintUnformatted(tag);
        if (printed)
            set_default_tag(tags, tag->string, cJSON_IsString(tag) ? tag->valuestring : printed);
        cJSON_free(printed);
    }
    cJSON_Delete(given);
}

static void add_tracker_tags(cJSON *tags) {
    for (size_t i = 0; i < COUNT_OF(tracker_tags); i++)
        if (job_env_get(tracker_tags[i].variable))
            set_default_tag(tags, tracker_tags[i].key, job_env_get(tracker_tags[i].variable));
    labels_split_tags("WANDB_TAGS", set_default_tag, tags);
    add_mlflow_tags(job_env_get("MLFLOW_TAGS"), tags);
}

static void describe_tags(const struct option_list *given, cJSON *notes) {
    cJSON *tags = cJSON_CreateObject();
    add_tracker_tags(tags);
    labels_split_tags(ENV_TAGS, set_default_tag, tags);
    launch_set_tags(given, tags);
    JSON_EACH(tag, tags) {
        char key[NOTE_KEY_MAX];
        snprintf(key, sizeof key, NOTE_TAG_PREFIX "%s", tag->string);
        add_note(notes, key, tag->valuestring);
    }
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
    char branch[LABEL_MAX + 1];
    labels_make_text(branch, NOTE_GIT_BRANCH, git.branch);
    const char *const labels[][2] = {{NOTE_MODEL, texts.model}, {NOTE_VERSION, texts.version},
                                     {NOTE_NAME, texts.name},   {NOTE_GIT_COMMIT, git.commit},
                                     {NOTE_GIT_BRANCH, branch}, {NOTE_GIT_DIRTY, git.dirty}};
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
        JSON_EACH(note, notes)
            journal_note(journal, note->string, note->valuestring);
        ranks_note(journal, launch_scope(options).text, (struct group_place){0});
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
