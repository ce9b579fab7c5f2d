/* Text and numbers for people to read. Users' text is never left able to steer a terminal. */
#ifndef CLIENT_DISPLAY_H
#define CLIENT_DISPLAY_H

#include "common/buffer.h"

/* Returned by value, so that several fit in one printf. */
struct label {
    char text[40];
};

/* Each gives "-" for NaN. */
struct label label_percent(double share); /* never rounds to 0% or 100% */
struct label label_flops(double flops);   /* 12.3 G */
struct label label_bytes(double bytes);   /* 12.3 GB */
struct label label_count(double count);

/* An ISO 8601 time in UTC, as local time. */
struct label label_time(const char *timestamp);

/* Appends `text` with control characters and malformed bytes spelled out as escapes. */
void display_escape(struct buffer *out, const char *text);

/* The number of terminal columns that escaped text takes. */
size_t display_width(const char *text);

/* Prints a line on standard error, escaped, after "ampprof: ". */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
