#include "common/json/json.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/json/read.h"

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

void json_note_failure(void) {
    allocation_failed = true;
}

void format_timestamp(char text[TIMESTAMP_SIZE], int64_t ms) {
    time_t seconds = ms / 1000;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t used = strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(text + used, TIMESTAMP_SIZE - used, ".%03dZ", (int)(ms % 1000));
}

void json_add_item(cJSON *object, const char *key, cJSON *item) {
    if (!(key ? cJSON_AddItemToObject(object, key, item) : cJSON_AddItemToArray(object, item)))
        cJSON_Delete(item);
}

void json_add_text(cJSON *object, const char *key, const char *text) {
    json_add_item(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_path(cJSON *object, const char *key, const char *path) {
    char text[PATH_MAX];
    utf8_copy(text, sizeof text, path);
    json_add_text(object, key, text);
}

void json_add_message(cJSON *object, const char *key, const char *format, ...) {
    struct error cut, whole;
    va_list args;
    va_start(args, format);
    vsnprintf(cut.text, sizeof cut.text, format, args);
    va_end(args);
    utf8_copy(whole.text, sizeof whole.text, cut.text);
    json_add_text(object, key, whole.text);
}

static void add_digits(cJSON *object, const char *key, const char *digits) {
    json_add_item(object, key, digits ? cJSON_CreateRaw(digits) : cJSON_CreateNull());
}

void json_add_count(cJSON *object, const char *key, int64_t count) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, count);
    add_digits(object, key, count < 0 ? NULL : digits);
}

void json_add_flag(cJSON *object, const char *key, int64_t flag) {
    json_add_item(object, key, flag < 0 ? cJSON_CreateNull() : cJSON_CreateBool(flag != 0));
}

void json_add_time(cJSON *object, const char *key, int64_t ms) {
    char text[TIMESTAMP_SIZE];
    if (ms >= 0)
        format_timestamp(text, ms);
    json_add_text(object, key, ms >= 0 ? text : NULL);
}

void json_add_amount(cJSON *object, const char *key, double amount) {
    char digits[32];
    /* Whole up to 10^17, and above that the fewest digits that read back as the same double. */
    for (int precision = amount < 1e17 ? 17 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, amount);
        if (precision == 17 || strtod(digits, NULL) == amount)
            break;
    }
    add_digits(object, key, isfinite(amount) ? digits : NULL);
}

void json_add_share(cJSON *object, const char *key, double share) {
    json_add_item(object, key, isfinite(share) ? cJSON_CreateNumber(share) : cJSON_CreateNull());
}

void json_add_exact_share(cJSON *object, const char *key, double share) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", share);
    if (strtod(digits, NULL) != share)
        snprintf(digits, sizeof digits, "%.17g", share);
    add_digits(object, key, isfinite(share) ? digits : NULL);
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

/* NOLINTNEXTLINE(misc-no-recursion): JSON_DEPTH_MAX bounds it */
static size_t most_text_of(const cJSON *item) {
    enum { LONGEST_ESCAPE = 6, NUMBER_AND_MARKS = 40 };
    size_t size = NUMBER_AND_MARKS + (item->string ? LONGEST_ESCAPE * strlen(item->string) : 0);
    if (item->valuestring)
        size += (cJSON_IsRaw(item) ? 1 : LONGEST_ESCAPE) * strlen(item->valuestring);
    for (const cJSON *child = item->child; child; child = child->next)
        size += most_text_of(child);
    return size;
}

void json_append(struct buffer *out, const cJSON *item) {
    /* Room that is never written to takes no memory. */
    size_t start = out->size, most = item ? most_text_of(item) : SIZE_MAX;
    char *room = buffer_extend(out, most <= INT_MAX ? most : SIZE_MAX);
    out->failed |= !room || !cJSON_PrintPreallocated((cJSON *)item, room, (int)most, false);
    if (!out->failed)
        out->size = start + strlen(room);
}

char *json_print(const cJSON *item) {
    struct buffer text = {0};
    json_append(&text, item);
    if (text.failed)
        buffer_free(&text);
    return text.data;
}

int64_t json_count(const cJSON *object, const char *key) {
    return json_whole_number(member(object, key));
}

int64_t json_whole_number(const cJSON *value) {
    int64_t count;
    if (value && cJSON_IsRaw(value) && text_to_number(value->valuestring, INT64_MAX, &count) == 0)
        return count;
    double number = json_number(value);
    return number >= 0 && number < 0x1p63 && number == floor(number) ? (int64_t)number : -1;
}
