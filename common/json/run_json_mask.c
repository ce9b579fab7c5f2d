/* Masks the secrets in a run's JSON. */

#include <string.h>

#include "common/base/text.h"
#include "common/json/run_json.h"
#include "common/model/notes.h"
#include "common/secrets/secrets.h"

/* cJSON can set a string, but not a key. Frees `masked`. */
static void replace(char **text, struct buffer *masked) {
    if (masked->failed || strcmp(*text, buffer_text(masked)) != 0) {
        char *copy = cJSON_malloc(masked->failed ? SIZE_MAX / 2 : masked->size + 1);
        if (copy) {
            cJSON_free(*text);
            *text = memcpy(copy, buffer_text(masked), masked->size + 1);
        } else {
            **text = '\0';
        }
    }
    buffer_free(masked);
}

static void mask_tags(cJSON *tags) {
    for (cJSON *tag = tags->child; tag; tag = tag->next) {
        struct buffer masked = {0};
        if (!cJSON_IsString(tag))
            continue;
        secrets_mask_tag(&masked, tag->string, tag->valuestring);
        replace(&tag->valuestring, &masked);
        secrets_mask_tag_key(&masked, tag->string);
        replace(&tag->string, &masked);
    }
}

/* A member has the name of the note that it came from. */
void run_json_mask_labels(cJSON *item) {
    const char *key = item->string ? item->string : "";
    if (cJSON_IsString(item) && !text_is_among(key, "id run")) {
        struct buffer masked = {0};
        secrets_mask_note(&masked, strcmp(key, "branch") == 0 ? NOTE_GIT_BRANCH : key,
                          item->valuestring);
        replace(&item->valuestring, &masked);
    } else if (cJSON_IsObject(item) && strcmp(key, "tags") == 0) {
        mask_tags(item);
    } else {
        for (cJSON *part = item->child; part; part = part->next)
            run_json_mask_labels(part);
    }
}

void run_json_mask(cJSON *document) {
    for (cJSON *part = document->child; part; part = part->next)
        if (text_is_among(part->string, "run previous blind_spots"))
            run_json_mask_labels(part);
}
