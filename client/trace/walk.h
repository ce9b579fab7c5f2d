/* Decides which of a trace's nested events are ops, as shim/torch/observer.c does in a live job. */
#ifndef CLIENT_TRACE_WALK_H
#define CLIENT_TRACE_WALK_H

#include "client/trace/tally.h"

enum { NESTING_MAX = 1000 };

/* The op of the kernels that compiled code launches by itself. */
#define COMPILED_REGION_OP "compiled region"

/* Counts `tally->recording`, once. The error names no path. */
int walk_recording(struct tally *tally, struct error *error);

#endif
