#include "client/tracker_env.h"

#include "common/document/json.h"
#include "common/job_env.h"
#include "common/labels.h"

static const struct {
    const char *variable, *key;
} plain_tags[] = {
    {"WANDB_ENTITY", "wandb.entity"},     {"WANDB_RUN_ID", "wandb.run_id"},
    {"WANDB_RUN_GROUP", "wandb.group"},   {"WANDB_JOB_TYPE", "wandb.job_type"},
    {"WANDB_SWEEP_ID", "wandb.sweep_id"}, {"MLFLOW_EXPERIMENT_ID", "mlflow.experiment_id"},
    {"MLFLOW_RUN_ID", "mlflow.run_id"},
};

static void add_tag(void *tags, const char *key, const char *value) {
    json_add_text(tags, key, value);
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
    labels_split_tags("WANDB_TAGS", add_tag, tags);
    add_mlflow_tags(job_env_get("MLFLOW_TAGS"), tags);
    return tags;
}
