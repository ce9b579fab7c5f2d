#include "client/display.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>

#include "common/text.h"

static PRINTF_LIKE(1, 2) struct label label(const char *format, ...) {
    struct label result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

struct label label_percent(double share) {
    if (isnan(share))
        return label("-");
    if (share <= 0 || share >= 1)
        return label("%.0f%%", share * 100);
    if (share < 0.001)
        return label("<0.1%%");
    return share > 0.999 ? label(">99.9%%") : label("%.1f%%", share * 100);
}

static struct label label_scaled(double amount, const char *unit) {
    static const char prefixes[] = "kMGTPEZY";
    if (isnan(amount))
        return label("-");
    if (amount < 1000)
        return label("%.0f%s%s", amount, *unit ? " " : "", unit);
    size_t prefix = 0;
    for (amount /= 1000; amount >= 999.95 && prefixes[prefix + 1]; prefix++)
        amount /= 1000;
    return label("%.1f %c%s", amount, prefixes[prefix], unit);
}

struct label label_flops(double flops) {
    return label_scaled(flops, "");
}

struct label label_bytes(double bytes) {
    return label_scaled(bytes, "B");
}

struct label label_count(double count) {
    return isnan(count) ? label("-") : label("%.0f", count);
}

struct label label_time(const char *timestamp) {
    struct tm parts = {0};
    struct label result = {"-"};
    if (timestamp && strptime(timestamp, "%Y-%m-%dT%H:%M:%S", &parts)) {
        time_t seconds = timegm(&parts);
        if (localtime_r(&seconds, &parts))
            strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M", &parts);
    }
    return result;
}

static bool steers_terminal(uint32_t code) {
    bool changes_direction =
        (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || changes_direction;
}

void display_escape(struct buffer *out, const char *text) {
    while (*text) {
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        if (!length)
            buffer_printf(out, "\\x%02x", (unsigned char)*text);
        else if (code == '\n')
            buffer_append_text(out, "\\n");
        else if (steers_terminal(code))
            buffer_printf(out, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
        else
            buffer_append(out, text, length);
        text += length ? length : 1;
    }
}

size_t display_width(const char *text) {
    /* Our text is UTF-8 whatever the user's locale is. */
    static bool has_locale;
    if (!has_locale)
        setlocale(LC_CTYPE, "C.UTF-8");
    has_locale = true;
    size_t width = 0;
    uint32_t code;
    for (size_t length; *text && (length = utf8_decode(text, &code)); text += length) {
        int columns = wcwidth((wchar_t)code);
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

void say(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return;
    struct buffer line = {0};
    display_escape(&line, text);
    fprintf(stderr, "ampprof: %s\n", buffer_text(&line));
    buffer_free(&line);
    free(text);
}
