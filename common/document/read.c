#include "common/document/read.h"

#include "common/text.h"

int64_t count_value(const cJSON *value) {
    int64_t count;
    if (value && cJSON_IsRaw(value) && !text_to_number(value->valuestring, INT64_MAX, &count))
        return count;
    /* Other programs may write a count as 960.0 or 1e3. */
    double number = number_value(value);
    return number >= 0 && number < 0x1p63 && number == floor(number) ? (int64_t)number : -1;
}
