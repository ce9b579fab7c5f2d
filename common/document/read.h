/* Reads members of JSON documents, parsed or built with json.h. A missing member reads like null.
 */
#ifndef COMMON_DOCUMENT_READ_H
#define COMMON_DOCUMENT_READ_H

#include <cjson/cJSON.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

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

/* NaN for anything but a number. */
static inline double number_value(const cJSON *value) {
    if (value && cJSON_IsRaw(value))
        return strtod(value->valuestring, NULL);
    return value && cJSON_IsNumber(value) ? value->valuedouble : (double)NAN;
}

/* NaN for null. */
static inline double number_of(const cJSON *object, const char *key) {
    return number_value(member(object, key));
}

/* With all its digits, if it is raw. Negative for anything but a whole number from 0 to 2^63-1. */
int64_t count_value(const cJSON *value);

static inline int64_t count_of(const cJSON *object, const char *key) {
    return count_value(member(object, key));
}

#endif
