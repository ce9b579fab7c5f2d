/* Reads times and durations, as milliseconds. No shared state; the time zone plays no part. */
#ifndef COMMON_TIME_TEXT_H
#define COMMON_TIME_TEXT_H

#include "common/base.h"

/* The span that a text names, both ends included: a whole day, a whole minute, and so on. */
struct time_span {
    int64_t first_ms, last_ms;
};

/* ISO 8601 from 1970 to 9999: a day, or a day with a time, which is UTC unless it has an offset. */
int time_text_parse(const char *text, struct time_span *span);

/* A whole number and a unit: s, m, h, d or w. */
int time_text_parse_duration(const char *text, int64_t *ms);

#endif
