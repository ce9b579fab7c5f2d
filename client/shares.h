/* An op's part of a run's work, and a mix of dtypes in words, from a run's document. */
#ifndef CLIENT_SHARES_H
#define CLIENT_SHARES_H

#include <cjson/cJSON.h>

#include "common/buffer.h"
#include "common/vocabulary.h"

/* Appends "bf16 86.0%, fp32 14.0%" for one basis of a coverage, largest first. */
void shares_write(struct buffer *out, const cJSON *coverage, const char *basis);
void shares_write_mix(struct buffer *out, const double shares[DTYPE_COUNT]);

/* The op's work on `basis`, or NaN if it takes no part in that basis. */
double shares_work_of(const cJSON *document, const cJSON *op, const char *basis);
double shares_total_work(const cJSON *document, const char *basis);

#endif
