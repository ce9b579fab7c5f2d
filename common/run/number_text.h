/* A run's values, for people to read. Any thread. */
#ifndef COMMON_RUN_NUMBER_TEXT_H
#define COMMON_RUN_NUMBER_TEXT_H

#include "common/base/buffer.h"
#include "common/run/run.h"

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

/* For programs: the fewest digits that read back as the same double, and whole up to 10^17. */
struct label label_exact(double number);

/* So many significant digits, or all the whole ones, with no exponent and no zeros at the end. */
struct label label_decimal(double number, int digits);

/* A difference of two shares in percentage points, with its sign; never rounds to 0. */
struct label label_points(double difference);

/* Appends "bf16 86.0%, fp32 14.0%", largest first. `labeler` is label_percent or label_exact. */
typedef struct label share_labeler(double share);
void label_write_shares(struct buffer *out, const double shares[DTYPE_COUNT],
                        share_labeler *labeler);

/* What a basis is a share of: "FLOPs" for flops, and "the work" for a negative one. */
const char *label_basis(int basis);

/* In local time; "-" if it is negative. */
struct label label_time(int64_t ms);

struct run_label {
    char text[320];
};

/* Names a run as "gpt@v2 (6770055d)". It holds users' text, cut if that is long. */
struct run_label label_run(const struct run *run);

/* The start of a generated id, and all of a chosen one, whose start other runs may share. */
struct run_label label_id(const char *id);

#endif
