#include "client/tracker_env.h"

#include <stdlib.h>
#include <string.h>

#include "common/document/json.h"
#include "common/job_env.h"

static const struct {
    const char *variable, *key;
} plain_tags[] = {
    {"WANDB_ENTITY", "wandb.entity"},     {"WANDB_RUN_ID", "wandb.run_id"},
    {"WANDB_RUN_GROUP", "wandb.group"},   {"WANDB_JOB_TYPE", "wandb.job_type"},
    {"WANDB_SWEEP_ID", "wandb.sweep_id"}, {"MLFLOW_EXPERIMENT_ID", "mlflow.experiment_id"},
    {"MLFLOW_RUN_ID", "mlflow.run_id"},
};

static const char *either(const char *first, const char *second) {
    return job_env_get(first) ? job_env_get(first) : job_env_get(second);
}

const char *tracker_env_model(void) {
    return either("WANDB_PROJECT", "MLFLOW_EXPERIMENT_NAME");
}

const char *tracker_env_name(void) {
    return either("WANDB_NAME", "MLFLOW_RUN_NAME");
}

/* Words between commas. People write KEY=VALUE there too, for want of values. */
static void add_wandb_tags(const char *list, cJSON *tags) {
    char *copy = list ? strdup(list) : NULL;
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        value += strspn(value, " ");
        for (size_t end = strlen(value); end && value[end - 1] == ' '; end--)
            value[end - 1] = '\0';
        const char *key = strsep(&value, "=");
        json_add_text(tags, key, value ? value : "");
    }
    free(copy);
}

/* A JSON object, as the Transformers trainer reads it. */
static void add_mlflow_tags(const char *json, cJSON *tags) {
    cJSON *given = json ? json_parse_exact(json) : NULL;
    const cJSON *tag;
    cJSON_ArrayForEach(tag, given) {
        if (!tag->string || cJSON_IsNull(tag) || cJSON_IsObject(tag) || cJSON_IsArray(tag))
            continue;
        char *printed = cJSON_PrintUnformatted(tag);
        if (printed)
            json_add_text(tags, tag->string, cJSON_IsString(tag) ? tag->valuestring : printed);
        cJSON_free(printed);
    }
    cJSON_Delete(given);
}

cJSON *tracker_env_tags(void) {
    cJSON *tags = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(plain_tags); i++)
        if (job_env_get(plain_tags[i].variable))
            json_add_text(tags, plain_tags[i].key, job_env_get(plain_tags[i].variable));
    add_wandb_tags(job_env_get("WANDB_TAGS"), tags);
    add_mlflow_tags(job_env_get("MLFLOW_TAGS"), tags);
    return tags;
}
