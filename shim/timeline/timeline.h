/* Keeps the process's timeline: a mark at the end of each step (common/model/step_marks.h), of
 * which ever fewer stay. Those on either side of a change of precision always do.
 *
 * A step's work is what the rows have gained, so a timeline costs an op nothing. Work without
 * gradients counts only if the step before had it too, so a teacher does and an evaluation does
 * not. Marks hold totals, so thinning is leaving some out.
 *
 * Threads: any. One that finds another at work leaves out its mark, which the next one makes up
 * for. Fork: the child starts again. */
#ifndef SHIM_TIMELINE_TIMELINE_H
#define SHIM_TIMELINE_TIMELINE_H

#include "common/model/row.h"

/* The first step begins with the first matmul, conv or attention op, or else with the first op. */
void timeline_saw_new_row(const struct row_key *key);

/* A step with so many backward passes has ended. It is whole unless a budget left ops out. */
void timeline_saw_step(unsigned passes, bool is_whole);

/* Whether the precision seems to have changed, and only more whole steps can tell. */
bool timeline_suspects_change(void);

/* What the rows have gained so far is no step's own work. */
void timeline_skip_work(void);

/* The journal's numbers of a gradient scaler now take in this step, which has ended. */
void timeline_saw_scaler(uint64_t step);

#endif
