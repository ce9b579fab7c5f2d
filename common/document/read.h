/* Reads members of JSON documents, parsed or built with json.h. A missing member reads like null.
 */
#ifndef COMMON_DOCUMENT_READ_H
#define COMMON_DOCUMENT_READ_H

#include <cjson/cJSON.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NULL for null. */
static inline const char *text_of(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(member(object, key));
}

static inline const char *text_or(const cJSON *object, const char *key, const char *otherwise) {
    const char *text = text_of(object, key);
    return text ? text : otherwise;
}

static inline bool text_is(const cJSON *object, const char *key, const char *wanted) {
    const char *text = text_of(object, key);
    return text && strcmp(text, wanted) == 0;
}

/* NaN for null. */
static inline double number_of(const cJSON *object, const char *key) {
    const cJSON *value = member(object, key);
    if (value && cJSON_IsRaw(value))
        return strtod(value->valuestring, NULL);
    return value && cJSON_IsNumber(value) ? value->valuedouble : (double)NAN;
}

#endif
