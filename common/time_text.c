#include "common/time_text.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define YEAR_10000_MS INT64_C(253402300800000)

/* A mismatch sets `bad`, so a parser checks once. strptime would take 30 February. */
struct scanner {
    const char *at;
    bool bad;
};

static bool at_digit(const struct scanner *scanner) {
    return *scanner->at >= '0' && *scanner->at <= '9';
}

static bool accept(struct scanner *scanner, const char *any_of) {
    bool found = *scanner->at && strchr(any_of, *scanner->at);
    scanner->at += found;
    return found;
}

static int take_digits(struct scanner *scanner, int count, int most) {
    int number = 0;
    for (; count && at_digit(scanner); count--)
        number = 10 * number + (*scanner->at++ - '0');
    scanner->bad |= count || number > most;
    return number;
}

static int64_t take_day(struct scanner *scanner) {
    struct tm day = {.tm_year = take_digits(scanner, 4, 9999) - 1900};
    scanner->bad |= !accept(scanner, "-");
    int month = day.tm_mon = take_digits(scanner, 2, 12) - 1;
    scanner->bad |= !accept(scanner, "-");
    day.tm_mday = take_digits(scanner, 2, 31);
    int64_t ms = SECOND_MS * timegm(&day);
    /* timegm moves a day that its month lacks into another month. */
    scanner->bad |= day.tm_mon != month;
    return ms;
}

/* `precision_ms` gets the unit of the last part that is given. */
static int64_t take_time_of_day(struct scanner *scanner, int64_t *precision_ms) {
    int64_t ms = HOUR_MS * take_digits(scanner, 2, 23);
    scanner->bad |= !accept(scanner, ":");
    ms += MINUTE_MS * take_digits(scanner, 2, 59);
    *precision_ms = MINUTE_MS;
    if (!accept(scanner, ":"))
        return ms;
    ms += SECOND_MS * take_digits(scanner, 2, 59);
    *precision_ms = SECOND_MS;
    if (!accept(scanner, "."))
        return ms;
    scanner->bad |= !at_digit(scanner);
    for (int64_t unit = SECOND_MS / 10; at_digit(scanner); unit /= 10) {
        ms += unit * take_digits(scanner, 1, 9);
        *precision_ms = unit ? unit : 1;
    }
    return ms;
}

static int64_t take_offset(struct scanner *scanner) {
    int sign = *scanner->at == '-' ? -1 : 1;
    if (accept(scanner, "Zz") || !accept(scanner, "+-"))
        return 0;
    int64_t ms = HOUR_MS * take_digits(scanner, 2, 23);
    if (accept(scanner, ":") || at_digit(scanner))
        ms += MINUTE_MS * take_digits(scanner, 2, 59);
    return sign * ms;
}

int time_text_parse(const char *text, struct time_span *span) {
    struct scanner scanner = {text, false};
    int64_t ms = take_day(&scanner), precision_ms = DAY_MS;
    if (accept(&scanner, "Tt ")) {
        ms += take_time_of_day(&scanner, &precision_ms);
        ms -= take_offset(&scanner);
    }
    if (scanner.bad || *scanner.at || ms < 0 || ms >= YEAR_10000_MS)
        return -EINVAL;
    *span = (struct time_span){ms, ms + precision_ms - 1};
    return 0;
}

int time_text_parse_duration(const char *text, int64_t *ms) {
    static const char units[] = "smhdw";
    static const int64_t unit_ms[] = {SECOND_MS, MINUTE_MS, HOUR_MS, DAY_MS, 7 * DAY_MS};
    enum { DIGITS_MAX = 9 };
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
    if (!digits || digits > DIGITS_MAX || !unit || text[digits + 1])
        return -EINVAL;
    *ms =
        unit_ms[unit - units] * take_digits(&(struct scanner){text, false}, (int)digits, INT32_MAX);
    return 0;
}
