#include "common/run/number_text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/id.h"
#include "common/base/text.h"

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

void label_write_shares(struct buffer *out, const double shares[DTYPE_COUNT],
                        share_labeler *labeler) {
    bool shown[DTYPE_COUNT] = {false};
    for (const char *separator = "";; separator = ", ") {
        int largest = -1;
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            if (!shown[dtype] && shares[dtype] > (largest < 0 ? 0 : shares[largest]))
                largest = dtype;
        if (largest < 0)
            return;
        shown[largest] = true;
        buffer_printf(out, "%s%s %s", separator, dtype_names[largest],
                      labeler(shares[largest]).text);
    }
}

const char *label_basis(int basis) {
    static const char *const titles[BASIS_COUNT] = {"FLOPs", "bytes", "calls", "GPU time",
                                                    "op time"};
    return basis < 0 ? "the work" : basis < BASIS_COUNT ? titles[basis] : basis_names[basis];
}

struct label label_count(double count) {
    return isnan(count) ? label("-") : label("%.0f", count);
}

struct label label_exact(double number) {
    int digits = fabs(number) >= 1e15 && fabs(number) < 1e17 ? 17 : 15;
    while (digits < 17 && strtod(label("%.*g", digits, number).text, NULL) != number)
        digits++;
    return label("%.*g", digits, number);
}

struct label label_time(int64_t ms) {
    struct tm parts = {0};
    struct label result = {"-"};
    time_t seconds = ms / 1000;
    if (ms >= 0 && localtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M", &parts);
    return result;
}

struct run_label label_id(const char *id) {
    enum { DIGITS_SHOWN = 8 };
    struct run_label result;
    snprintf(result.text, sizeof result.text, "%.*s",
             id_looks_generated(id) ? DIGITS_SHOWN : ID_MAX, id);
    return result;
}

struct run_label label_run(const struct run *run) {
    char model[128], version[96];
    utf8_copy(model, sizeof model, or_else(run->facts.model, "run"));
    utf8_copy(version, sizeof version, or_else(run->facts.version, ""));
    struct run_label result;
    snprintf(result.text, sizeof result.text, "%s%s%s (%.*s)", model, *version ? "@" : "", version,
             ID_MAX, label_id(or_else(run->facts.id, "?")).text);
    return result;
}
