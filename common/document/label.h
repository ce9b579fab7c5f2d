/* A document's values, for people to read. Any thread. */
#ifndef COMMON_DOCUMENT_LABEL_H
#define COMMON_DOCUMENT_LABEL_H

#include <cjson/cJSON.h>

/* Returned by value, so that several fit in one printf. */
struct label {
    char text[40];
};

/* Each gives "-" for NaN. */
struct label label_percent(double share); /* never rounds to 0% or 100% */
struct label label_flops(double flops);   /* 12.3 G */
struct label label_bytes(double bytes);   /* 12.3 GB */
struct label label_duration(double ns);   /* 12.3 ms */
struct label label_count(double count);
struct label label_rate(double rate); /* a count that need not be whole */

/* So many significant digits, or all the whole ones, with no exponent and no zeros at the end. */
struct label label_decimal(double number, int digits);

/* A difference of two shares in percentage points, with its sign; never rounds to 0. */
struct label label_points(double difference);

/* What a basis is a share of: "FLOPs" for flops. */
struct label label_basis(const char *basis);

/* An ISO 8601 time, as local time. */
struct label label_time(const char *timestamp);

struct run_label {
    char text[256];
};

/* Names a document's "run" as "gpt@v2 (6770055d)". It holds users' text, cut if that is long. */
struct run_label label_run(const cJSON *run);

#endif
