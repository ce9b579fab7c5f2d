/* Adds values to cJSON objects, with null for what is not known. With no key, each function
 * appends to an array. Any thread.
 *
 * cJSON prints numbers through doubles and with too few digits, so counts are written raw. When
 * memory runs out these functions do nothing, as cJSON's own do; json_failed tells afterwards. */
#ifndef COMMON_JSON_JSON_H
#define COMMON_JSON_JSON_H

#include <cjson/cJSON.h>

#include "common/base/buffer.h"

enum { TIMESTAMP_SIZE = 40 };

/* ISO 8601 in UTC, with milliseconds. */
void format_timestamp(char text[TIMESTAMP_SIZE], int64_t ms);

/* Declares one cJSON pointer whose tree is deleted on every way out of its block. */
#define SCOPED_JSON __attribute__((cleanup(json_delete_at))) cJSON *
static inline void json_delete_at(cJSON **item) {
    cJSON_Delete(*item);
}

/* Call once, before any thread uses cJSON. */
void json_init(void);

/* Whether an allocation has failed on this thread since the last call. */
bool json_failed(void);

/* Tells json_failed of a failed allocation that was not cJSON's own. */
void json_note_failure(void);

/* Not known is NULL for text, NaN for an amount or a share, and negative for the rest. */
void json_add_text(cJSON *object, const char *key, const char *text);
void json_add_count(cJSON *object, const char *key, int64_t count);
void json_add_flag(cJSON *object, const char *key, int64_t flag);
void json_add_time(cJSON *object, const char *key, int64_t ms);
void json_add_amount(cJSON *object, const char *key, double amount);
void json_add_share(cJSON *object, const char *key, double share);

/* The same form, but the last bit is never rounded away. */
void json_add_exact_share(cJSON *object, const char *key, double share);

/* These two make the text UTF-8, as JSON must be. A message is cut as an error's text is. */
void json_add_path(cJSON *object, const char *key, const char *path);
void json_add_message(cJSON *object, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);

/* Both take `item` even if it cannot be added. The second replaces a member that has the key. */
void json_add_item(cJSON *object, const char *key, cJSON *item);
void json_set_item(cJSON *object, const char *key, cJSON *item);

/* Appends a new object to `array` and returns it. */
cJSON *json_append_object(cJSON *array);

/* Both print as cJSON_PrintUnformatted does, which holds several copies of a large document. */
void json_append(struct buffer *out, const cJSON *item);
char *json_print(const cJSON *item);

/* A value or a member that is a whole number from 0 to 2^63 - 1, exactly; -1 for anything else. */
int64_t json_whole_number(const cJSON *value);
int64_t json_count(const cJSON *object, const char *key);

#endif
