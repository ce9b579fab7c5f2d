#include "common/job/labels.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/env/job_env.h"
#include "common/model/notes.h"
#include "common/secrets/secrets.h"

enum { COMMIT_DIGITS = 12 };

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

static const char *unless_empty(const char *value, const char *otherwise) {
    return value && *value ? value : otherwise;
}

static const char *either_variable(const char *first, const char *second) {
    return unless_empty(job_env_get(first), unless_empty(job_env_get(second), ""));
}

struct labels labels_with_variables(struct labels given) {
    return (struct labels){unless_empty(given.model, job_env_get(ENV_MODEL)),
                           unless_empty(given.version, job_env_get(ENV_MODEL_VERSION)),
                           unless_empty(given.name, job_env_get(ENV_NAME))};
}

/* Cut only after masking, which needs to see a secret whole. */
void labels_make_text(char text[LABEL_MAX + 1], const char *key, const char *value) {
    SCOPED(buffer) masked = {0};
    secrets_mask_note(&masked, key, value);
    utf8_copy(text, LABEL_MAX + 1, buffer_text(&masked));
}

void labels_complete(struct labels given, struct label_sources sources, struct label_texts *texts) {
    char script[LABEL_MAX + 1], commit[COMMIT_DIGITS + 1];
    name_after_script(sources.command, script, sizeof script);
    snprintf(commit, sizeof commit, "%.*s", COMMIT_DIGITS, sources.commit);
    const char *model = unless_empty(either_variable("WANDB_PROJECT", "MLFLOW_EXPERIMENT_NAME"),
                                     unless_empty(sources.repository, unless_empty(script, "job")));
    labels_make_text(texts->model, NOTE_MODEL, unless_empty(given.model, model));
    labels_make_text(texts->version, NOTE_VERSION, unless_empty(given.version, commit));
    labels_make_text(texts->name, NOTE_NAME,
                     unless_empty(given.name, either_variable("WANDB_NAME", "MLFLOW_RUN_NAME")));
}

int labels_make_tag(struct tag *tag, const char *key, const char *value) {
    SCOPED(buffer) masked = {0};
    secrets_mask_tag_key(&masked, key);
    utf8_copy(tag->key, sizeof tag->key, buffer_text(&masked));
    bool has_failed = masked.failed;
    buffer_clear(&masked);
    secrets_mask_tag(&masked, key, value);
    utf8_copy(tag->value, sizeof tag->value, buffer_text(&masked));
    return has_failed || masked.failed ? -ENOMEM : 0;
}

void labels_split_tags(const char *variable,
                       void (*take)(void *context, const char *key, const char *value),
                       void *context) {
    const char *list = job_env_get(variable);
    char *copy = list ? strdup(list) : NULL;
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        value += strspn(value, " ");
        for (size_t end = strlen(value); end && value[end - 1] == ' '; end--)
            value[end - 1] = '\0';
        const char *key = strsep(&value, "=");
        if (*key)
            take(context, key, value ? value : "");
    }
    free(copy);
}
