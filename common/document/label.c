#include "common/document/label.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/document/read.h"
#include "common/text.h"
#include "common/time_text.h"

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

struct label label_decimal(double number, int digits) {
    enum { DECIMALS_MAX = 24 };
    if (isnan(number))
        return label("-");
    double decimals = number == 0 ? 0 : digits - 1 - floor(log10(fabs(number)));
    struct label result = label("%.*f", (int)fmin(fmax(decimals, 0), DECIMALS_MAX), number);
    char *point = strchr(result.text, '.');
    for (char *last = strchr(result.text, '\0') - 1; point && last >= point && strchr("0.", *last);
         last--)
        *last = '\0';
    return result;
}

struct label label_points(double difference) {
    if (isnan(difference))
        return label("-");
    double points = fabs(difference) * 100;
    if (points == 0)
        return label("0");
    const char *sign = difference < 0 ? "-" : "+";
    return points < 0.1 ? label("%s%s", sign, label_decimal(points, 1).text)
                        : label("%s%.1f", sign, points);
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

struct label label_duration(double ns) {
    if (isnan(ns))
        return label("-");
    if (ns >= 1e9)
        return label("%.2f s", ns / 1e9);
    return ns >= 1e6 ? label("%.1f ms", ns / 1e6) : label("%.1f us", ns / 1e3);
}

struct label label_rate(double rate) {
    return label_decimal(rate, 3);
}

struct label label_basis(const char *basis) {
    if (strcmp(basis, "flops") == 0)
        return label("FLOPs");
    return label("%s", strcmp(basis, "gpu_time") == 0 ? "GPU time" : basis);
}

struct label label_count(double count) {
    return isnan(count) ? label("-") : label("%.0f", count);
}

struct label label_time(const char *timestamp) {
    struct tm parts = {0};
    struct label result = {"-"};
    struct time_span span;
    if (timestamp && !time_text_parse(timestamp, &span)) {
        time_t seconds = span.first_ms / 1000;
        if (localtime_r(&seconds, &parts))
            strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M", &parts);
    }
    return result;
}

struct run_label label_run(const cJSON *run) {
    char model[128], version[96];
    utf8_copy(model, sizeof model, text_or(run, "model", "run"));
    utf8_copy(version, sizeof version, text_or(run, "version", ""));
    struct run_label result;
    snprintf(result.text, sizeof result.text, "%s%s%s (%.8s)", model, *version ? "@" : "", version,
             text_or(run, "id", "?"));
    return result;
}
