/* Our use of CUPTI: one subscription, callbacks for launches, and records of kernels.
 *
 * One thread at a time, and never in a forked child. No lock is held across a call into CUPTI.
 * Nothing here finalizes CUPTI, which has crashed in most releases. */
#ifndef SHIM_GPU_TRACING_H
#define SHIM_GPU_TRACING_H

#include "common/base/error.h"
#include "shim/attributes.h"

/* The journal row of the op that this thread runs, plus one; 0 outside any op. */
extern THREAD_LOCAL uint32_t tracing_op;

/* In place of a row, for a kernel of ampprof's own. Its time is not the job's. */
enum { TRACING_OWN_ROW = INT32_MAX - 1 };

/* Set while this thread launches a graph that shim/graphs/replays.h hears of. */
extern THREAD_LOCAL bool tracing_known_graph;

/* After cupti_bind. On failure we are not subscribed. */
int tracing_subscribe(struct error *error);

int tracing_open(struct error *error);

/* Stops the callbacks, and the records too if this CUPTI can do that safely. */
void tracing_close(void);

/* Asks for our buffers back, and returns how many records CUPTI has dropped since the last time. */
size_t tracing_flush(uint32_t flags);

/* Any thread may call these two. Once another client wants CUPTI, a start that is under way fails.
 * Once it has gone ahead, the records are its own: the rest then touches only our subscription. */
void tracing_mark_wanted(void);
void tracing_mark_overtaken(void);

/* Some releases may give ids only while they record the driver's calls, which costs more. */
void tracing_record_driver_calls(void);

void tracing_unsubscribe(void);

/* How many launches the callbacks have seen. */
uint64_t tracing_launch_count(void);

/* Whether a graph has been launched while tracing_known_graph was not set. */
bool tracing_saw_unknown_graph(void);

/* CUPTI has shut itself down, and any call would start it again. */
bool tracing_has_failed(void);

#endif
