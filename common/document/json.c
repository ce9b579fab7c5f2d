#include "common/document/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/document/read.h"
#include "common/text.h"

#define DIGITS "0123456789"

static _Thread_local bool allocation_failed;

static void *allocate(size_t size) {
    void *memory = malloc(size);
    allocation_failed |= !memory;
    return memory;
}

void json_init(void) {
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
}

bool json_failed(void) {
    bool failed = allocation_failed;
    allocation_failed = false;
    return failed;
}

void format_timestamp(char text[TIMESTAMP_SIZE], int64_t ms) {
    time_t seconds = ms / 1000;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t used = strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(text + used, TIMESTAMP_SIZE - used, ".%03dZ", (int)(ms % 1000));
}

void json_add_text(cJSON *object, const char *key, const char *text) {
    if (text)
        cJSON_AddStringToObject(object, key, text);
    else
        cJSON_AddNullToObject(object, key);
}

static void add_digits(cJSON *object, const char *key, const char *digits) {
    if (digits)
        cJSON_AddRawToObject(object, key, digits);
    else
        cJSON_AddNullToObject(object, key);
}

void json_add_count(cJSON *object, const char *key, int64_t count) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, count);
    add_digits(object, key, count < 0 ? NULL : digits);
}

void json_add_flag(cJSON *object, const char *key, int64_t flag) {
    if (flag < 0)
        cJSON_AddNullToObject(object, key);
    else
        cJSON_AddBoolToObject(object, key, flag != 0);
}

void json_add_time(cJSON *object, const char *key, int64_t ms) {
    char text[TIMESTAMP_SIZE];
    if (ms >= 0)
        format_timestamp(text, ms);
    json_add_text(object, key, ms >= 0 ? text : NULL);
}

void json_add_amount(cJSON *object, const char *key, double amount) {
    char digits[32];
    /* The fewest digits that read back as the same double; whole up to 10^17. */
    for (int precision = amount < 1e17 ? 17 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, amount);
        if (strtod(digits, NULL) == amount)
            break;
    }
    add_digits(object, key, isfinite(amount) ? digits : NULL);
}

void json_add_share(cJSON *object, const char *key, double share) {
    if (isfinite(share))
        cJSON_AddNumberToObject(object, key, share);
    else
        cJSON_AddNullToObject(object, key);
}

void json_add_item(cJSON *object, const char *key, cJSON *item) {
    if (!(key ? cJSON_AddItemToObject(object, key, item) : cJSON_AddItemToArray(object, item)))
        cJSON_Delete(item);
}

void json_set_item(cJSON *object, const char *key, cJSON *item) {
    if (!member(object, key) || !cJSON_ReplaceItemInObjectCaseSensitive(object, key, item))
        json_add_item(object, key, item);
}

cJSON *json_append_object(cJSON *array) {
    cJSON *object = array ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(array, object);
    return object;
}

/* Moves `*at` past the next number of a valid JSON text, and returns where that number starts. */
static const char *next_number(const char **at) {
    const char *start = *at;
    while (*(start += strcspn(start, "\"-" DIGITS)) == '"') {
        for (start++; *start != '"'; start++)
            start += *start == '\\';
        start++;
    }
    *at = start + strspn(start, "+-.Ee" DIGITS);
    return start;
}

/* cJSON also takes 01, 1. and -.5, which must not be written out again as they are. */
static bool is_strict_number(const char *number) {
    number += *number == '-';
    size_t whole = strspn(number, DIGITS);
    return whole && (whole == 1 || *number != '0') &&
           (number[whole] != '.' || strspn(number + whole + 1, DIGITS));
}

/* The tree holds the numbers in the order of the text. cJSON limits its depth. */
static bool keep_digits(cJSON *item, const char **at) { /* NOLINT(misc-no-recursion) */
    for (cJSON *child = item->child; child; child = child->next)
        if (!keep_digits(child, at))
            return false;
    if (!cJSON_IsNumber(item))
        return true;
    const char *digits = next_number(at);
    if (*at - digits <= DBL_DIG || !is_strict_number(digits))
        return true;
    item->type = cJSON_Raw;
    item->valuestring = strndup(digits, (size_t)(*at - digits));
    allocation_failed |= !item->valuestring;
    return item->valuestring;
}

cJSON *json_parse_exact(const char *text) {
    cJSON *document = cJSON_ParseWithOpts(text, NULL, true);
    if (document && keep_digits(document, &text))
        return document;
    cJSON_Delete(document);
    return NULL;
}

int64_t json_count(const cJSON *object, const char *key) {
    const cJSON *value = member(object, key);
    int64_t count;
    if (value && cJSON_IsRaw(value) && text_to_number(value->valuestring, INT64_MAX, &count) == 0)
        return count;
    double number = number_of(object, key);
    return number >= 0 && number < 0x1p63 && number == floor(number) ? (int64_t)number : -1;
}
