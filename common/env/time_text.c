#include "common/env/time_text.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "common/base/ascii.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/env/job_env.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define YEAR_MS (365 * DAY_MS + 6 * HOUR_MS)
#define AGE_MAX_MS (10000 * YEAR_MS)

/* A mismatch sets `bad`, so a parser checks once. strptime would take 30 February. */
struct scanner {
    const char *at;
    bool bad;
};

static bool at_digit(const struct scanner *scanner) {
    return is_digit(*scanner->at);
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
    bool has_zone = false;
    if (accept(&scanner, "Tt ")) {
        ms += take_time_of_day(&scanner, &precision_ms);
        has_zone = *scanner.at != '\0';
        ms -= take_offset(&scanner);
    }
    if (scanner.bad || *scanner.at || ms < 0 || ms >= YEAR_10000_MS)
        return -EINVAL;
    *span = (struct time_span){ms, ms + precision_ms - 1, has_zone};
    return 0;
}

/* 0 if there is no such unit. A year and a month have their mean lengths. */
static int64_t length_of_unit(const char *text) {
    static const struct {
        const char *names;
        int64_t ms;
    } units[] = {
        {"s sec secs second seconds", SECOND_MS},
        {"m min mins minute minutes", MINUTE_MS},
        {"h hr hrs hour hours", HOUR_MS},
        {"d day days", DAY_MS},
        {"w wk wks week weeks", 7 * DAY_MS},
        {"mo mos mon mons mth mths month months", YEAR_MS / 12},
        {"y yr yrs year years", YEAR_MS},
    };
    char name[sizeof "minutes"];
    size_t length = strlen(text);
    if (!length || length >= sizeof name || strchr(text, ' '))
        return 0;
    for (size_t i = 0; i <= length; i++)
        name[i] = (char)small_letter(text[i]);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_in_list(name, length, units[i].names))
            return units[i].ms;
    return 0;
}

int time_text_parse_age(const char *text, enum age_use use, int64_t *ms, struct error *error) {
    enum { DIGITS_MAX = 9 };
    const int digits = (int)strspn(text, "0123456789");
    const char *unit = text + digits + (text[digits] == ' ');
    const int64_t unit_ms = length_of_unit(unit);
    if (!digits || digits > DIGITS_MAX || !unit_ms)
        return fail(error, EINVAL, "use a whole number with s, min, h, d, w, mo or y, such as 90d");
    if (strcmp(unit, "M") == 0 || (strcmp(unit, "m") == 0 && use == AGE_REMOVES))
        return fail(error, EINVAL, "write %.*smin for minutes or %.*smo for months", digits, text,
                    digits, text);
    const int64_t count = take_digits(&(struct scanner){text, false}, digits, INT32_MAX);
    *ms = count < AGE_MAX_MS / unit_ms ? count * unit_ms : AGE_MAX_MS;
    return 0;
}

int time_text_read_variable(const char *name, enum age_use use, int64_t *ms, struct error *error) {
    const char *text = job_env_get(name);
    struct error advice;
    if (text && time_text_parse_age(text, use, ms, &advice))
        return fail(error, EINVAL, "%s is '%s': %s", name, text, advice.text);
    if (text && *ms == 0)
        return fail(error, EINVAL, "%s is '%s': use an age above 0, or leave it unset", name, text);
    return 0;
}

int time_text_read_retention(int64_t *ms, struct error *error) {
    return time_text_read_variable(ENV_RETENTION, AGE_REMOVES, ms, error);
}
