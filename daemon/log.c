#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/document/json.h"

void log_line(const char *format, ...) {
    char when[TIMESTAMP_SIZE], text[2048];
    format_timestamp(when, wall_ms());
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "%s %s\n", when, text);
}
