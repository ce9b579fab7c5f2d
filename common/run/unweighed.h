/* Guesses at the work of ops that have no FLOPs, to tell whether it could overturn a result.
 *
 * For a run to be called working, such ops in low precision count for nothing, and wider
 * attention fourfold. */
#ifndef COMMON_RUN_UNWEIGHED_H
#define COMMON_RUN_UNWEIGHED_H

#include "common/run/run.h"

/* Coverage by FLOPs, if the ops that have none, and may be products of matrices, did as much as
 * their sizes suggest. The shares are NaN if `by` asks for another basis, or the run goes by GPU
 * time. */
struct guess {
    double share;
    double least;   /* if those that are covered did nothing, and the others all that they may */
    const char *op; /* the heaviest of those ops; NULL if there is none */
    const char *uncovered_op; /* likewise, of those that are not covered */
};
struct guess guess_coverage(const struct run *run, struct measure_by by);

#endif
