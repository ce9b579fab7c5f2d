/* Adds values to cJSON objects, with null for what is not known. Any thread.
 *
 * cJSON prints numbers through doubles and with too few digits, so counts are written raw. When
 * memory runs out these functions do nothing, as cJSON's own do; json_failed tells afterwards. */
#ifndef COMMON_DOCUMENT_JSON_H
#define COMMON_DOCUMENT_JSON_H

#include <cjson/cJSON.h>

#include "common/base.h"

enum { TIMESTAMP_SIZE = 40 };

/* ISO 8601 in UTC, with milliseconds. */
void format_timestamp(char text[TIMESTAMP_SIZE], int64_t ms);

/* Call once, before any thread uses cJSON. */
void json_init(void);

/* Whether an allocation has failed on this thread since the last call. */
bool json_failed(void);

/* Not known is NULL for text, NaN for an amount or a share, and negative for the rest. */
void json_add_text(cJSON *object, const char *key, const char *text);
void json_add_count(cJSON *object, const char *key, int64_t count);
void json_add_flag(cJSON *object, const char *key, int64_t flag);
void json_add_time(cJSON *object, const char *key, int64_t ms);
void json_add_amount(cJSON *object, const char *key, double amount);
void json_add_share(cJSON *object, const char *key, double share);

/* Both take `item` even if it cannot be added. With no key, the first appends to an array. The
 * second replaces a member that has the key. */
void json_add_item(cJSON *object, const char *key, cJSON *item);
void json_set_item(cJSON *object, const char *key, cJSON *item);

/* Appends a new object to `array` and returns it. */
cJSON *json_append_object(cJSON *array);

/* Parses a whole text as cJSON does, but a number with more digits than a double keeps becomes a
 * raw value: read numbers with number_of and json_count. NULL if it is not JSON. */
cJSON *json_parse_exact(const char *text);

/* A member that is a whole number from 0 to 2^63 - 1, exactly; -1 for anything else. */
int64_t json_count(const cJSON *object, const char *key);

#endif
