/* Which windows `--gpu auto` traces. Pure functions.
 *
 * The wall clock is cut into slots, and at level L one slot in each 2^L is traced. The choice looks
 * random, so that it does not lock onto a period of the job. It is the same in every process, and a
 * level's slots are among those of the levels below. Ranks therefore trace together, and do not
 * take turns at making the others wait. */
#ifndef SHIM_GPU_SCHEDULE_H
#define SHIM_GPU_SCHEDULE_H

#include "common/base.h"

/* The lowest level that keeps tracing within its share of the time. */
unsigned schedule_level(uint64_t kernels, int64_t in_ms);

bool schedule_traces(uint64_t slot, unsigned level);

#endif
