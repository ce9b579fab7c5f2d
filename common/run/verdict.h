/* The one verdict on a run, which the summary, the gate, the pages and the metrics all print. */
#ifndef COMMON_RUN_VERDICT_H
#define COMMON_RUN_VERDICT_H

#include "common/base/buffer.h"
#include "common/run/run.h"

/* Sets the run's verdict from its facts, its coverage, the sums of its `work` and whatever rows and
 * findings it holds. `chosen_basis` is negative if the coverage's basis is the default. The text is
 * a judgement, a colon, and its ground. */
void verdict_decide(struct run *run, const struct coverage *work, int chosen_basis);

/* Whether the verdict on a run with these sums depends on its rows, even if it has no custom op. */
bool verdict_needs_rows(const struct coverage *work, int chosen_basis);

/* Appends the verdict's text. If findings are too large for "working" to be the whole of it, they
 * are named after the judgement. */
void verdict_write_with_findings(struct buffer *out, const struct run *run);

/* For a run that was searched for findings. Appends how much wide work has no known reason, or that
 * all is well, or nothing if its findings say it all. */
void verdict_write_assurance(struct buffer *out, const struct run *run);

/* Appends the ground of a verdict, as in "97.0% of FLOPs ran in bf16". */
void verdict_write_share(struct buffer *out, const struct run *run, double share,
                         const char *dtype);

/* A trace that was recorded without shapes has ops, but none with a dtype. */
bool verdict_lacks_dtypes(const struct run *run);

#endif
