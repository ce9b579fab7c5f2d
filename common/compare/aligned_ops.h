/* Several runs, lined up op by op on one basis: what the comparison and the matrix share.
 *
 * Call aligned_start, then aligned_next for each op, adding an entry for it, and always
 * aligned_end. The runs are borrowed. The cost is n log n in their rows. One thread for each. */
#ifndef COMMON_COMPARE_ALIGNED_OPS_H
#define COMMON_COMPARE_ALIGNED_OPS_H

#include <cjson/cJSON.h>

#include "common/base/buffer.h"
#include "common/compare/op_change.h"
#include "common/run/run.h"

enum { ALIGNED_RUNS_MAX = 24, RANK_KEYS = 3 };

/* The two runs of a comparison. */
enum { RUN_A, RUN_B, RUN_PAIR };

struct aligned_run {
    const struct run *run;
    struct coverage_shares coverage; /* on the common basis */
    double work;                     /* on the basis; 0 without it */
    double calls;
    double steps; /* NaN if not known */
    bool is_estimate;
};

struct aligned_ops {
    struct aligned_run runs[ALIGNED_RUNS_MAX];
    size_t run_count;
    struct measure_by by; /* its basis is negative if no run has any */
    bool per_step;        /* every run has steps */
    /* Some runs are compiled and some are not. A compiler picks other ops for the same work, so
     * only what they have in common is lined up, and a class of products as a whole if need be. */
    bool spans_compiler;
    unsigned merged_classes;

    /* The op that aligned_next found. */
    const char *op, *module; /* the module may be NULL */
    enum op_class op_class;
    struct op_use uses[ALIGNED_RUNS_MAX];

    struct buffer rows, entries; /* aligned_end fails if either has */
    size_t next_row;
};

/* With no basis in `by`, it picks the best that all the runs with data have. */
void aligned_start(struct aligned_ops *aligned, const struct run *const *runs, size_t count,
                   struct measure_by by);

/* After aligned_end, starts again with each module's own ops. Repeated layers come in a row. */
void aligned_restart_by_module(struct aligned_ops *aligned);

/* Moves to the next op. False at the end. */
bool aligned_next(struct aligned_ops *aligned);

/* The same, but only to the current op in a layer that repeats the current module. */
bool aligned_next_repeat(struct aligned_ops *aligned);

/* The current op in two of the runs. */
struct op_pair aligned_pair(const struct aligned_ops *aligned, size_t a, size_t b);

/* The current op's share of a run's work, and the part of that share which is covered. */
double aligned_op_share(const struct aligned_ops *aligned, size_t run);
double aligned_op_covered(const struct aligned_ops *aligned, size_t run);

/* The change in coverage from run `a` to run `b`; NaN if one lacks the basis. */
double aligned_delta(const struct aligned_ops *aligned, size_t a, size_t b);

/* A new object with the current op's name and class. The largest `keys` will come first. */
cJSON *aligned_add_entry(struct aligned_ops *aligned, const double keys[RANK_KEYS]);

/* What the current op did in a run, or JSON's null. The caller owns it. */
cJSON *aligned_describe_use(const struct aligned_ops *aligned, size_t run);

/* Adds "run" and "coverage". */
void aligned_write_run(const struct aligned_ops *aligned, size_t run, cJSON *parent);

/* Adds "basis", "dtype" and "unit". */
void aligned_write_measure(const struct aligned_ops *aligned, cJSON *parent);

/* Moves the entries to the array `ops` in their order, and frees the rest. */
int aligned_end(struct aligned_ops *aligned, cJSON *ops, struct error *error);

#endif
