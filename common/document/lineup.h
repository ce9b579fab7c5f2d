/* Several runs' documents, lined up op by op on one basis: what the comparison and the matrix
 * share.
 *
 * Call lineup_start, then lineup_next for each op, adding an entry for it, and always lineup_end.
 * The documents are borrowed. The cost is n log n in their rows. One thread for each lineup. */
#ifndef COMMON_DOCUMENT_LINEUP_H
#define COMMON_DOCUMENT_LINEUP_H

#include <math.h>

#include "common/buffer.h"
#include "common/document/coverage.h"
#include "common/document/op_change.h"

enum { LINEUP_RUNS_MAX = 24, RANK_KEYS = 3 };

/* A difference of two shares, or exactly 0 if rounding alone can explain it. */
static inline double without_rounding_error(double difference) {
    return fabs(difference) < 1e-14 ? 0 : difference;
}

struct lineup_run {
    const cJSON *document;
    struct coverage coverage;
    double covered; /* the share that is measured; NaN without the basis */
    double work;    /* on the basis; 0 without it */
    double calls;
    double steps; /* NaN if not known */
    bool is_estimate;
};

struct lineup {
    struct lineup_run runs[LINEUP_RUNS_MAX];
    size_t run_count;
    struct measure_by by; /* its basis is negative if no run has any */
    bool per_step;        /* every run has steps */

    /* The op that lineup_next found. */
    const char *op, *module; /* the module may be NULL */
    enum op_class op_class;
    struct op_use uses[LINEUP_RUNS_MAX];

    struct buffer rows, entries; /* private */
    size_t next_row;
};

/* With no basis in `by`, it picks the best that all the runs with data have. */
void lineup_start(struct lineup *lineup, const cJSON *const *documents, size_t count,
                  struct measure_by by);

/* After lineup_end, starts again with each module's own ops. Repeated layers come in a row. */
void lineup_restart_by_module(struct lineup *lineup);

/* Moves to the next op. False at the end. */
bool lineup_next(struct lineup *lineup);

/* The same, but only to the current op in a layer that repeats the current module. */
bool lineup_next_repeat(struct lineup *lineup);

/* The current op in two of the runs. */
struct op_pair lineup_pair(const struct lineup *lineup, size_t a, size_t b);

/* The current op's share of a run's work, and the part of that share which is covered. */
double lineup_op_share(const struct lineup *lineup, size_t run);
double lineup_op_covered(const struct lineup *lineup, size_t run);

/* The change in coverage from run `a` to run `b`; NaN if one lacks the basis. */
double lineup_delta(const struct lineup *lineup, size_t a, size_t b);

/* A new object with the current op's name and class. The largest `keys` will come first. */
cJSON *lineup_add_entry(struct lineup *lineup, const double keys[RANK_KEYS]);

/* What the current op did in a run, or JSON's null. The caller owns it. */
cJSON *lineup_describe_use(const struct lineup *lineup, size_t run);

/* Adds "run" and "coverage". */
void lineup_write_run(const struct lineup *lineup, size_t run, cJSON *parent);

/* Adds "basis", "dtype" and "unit". */
void lineup_write_measure(const struct lineup *lineup, cJSON *parent);

/* Moves the entries to the array `ops` in their order, and frees the lineup. */
int lineup_end(struct lineup *lineup, cJSON *ops, struct error *error);

#endif
