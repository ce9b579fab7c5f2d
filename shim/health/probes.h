/* Decides when the values of tensors are probed, as `--probe` asks.
 *
 * Probes look only at ops that are sampled, and turn sampling on when they need it. Windows of a
 * few tensors are read in any such step. Searching all of an op's tensors for NaN and Inf costs
 * more, so that is kept for the first steps and for those after an alarm. Threads: any. Fork: the
 * child starts again.
 *
 * The first steps are searched only on a CPU. There the processor's overflow flag also catches a
 * single bad step in fp16, if the op's own thread overflowed. */
#ifndef SHIM_HEALTH_PROBES_H
#define SHIM_HEALTH_PROBES_H

#include "common/base/base.h"

/* Inside dlopen. */
void probes_prepare(void);

bool probes_are_allowed(void);

enum search {
    SEARCH_NOTHING,
    SEARCH_TRAINING, /* on the host, the ops that a loss or an update may come from */
    SEARCH_ALL,
};

/* For each sampled op whose device can be read, if probes are allowed. */
enum search probes_saw_op(void);

/* Something is wrong, so the next steps are searched. Unless they are news, alarms are heeded ever
 * more rarely. */
void probes_raise_alarm(bool is_news);

/* The rest of this step is searched. */
void probes_search_now(void);

/* Before the sampling schedule hears of it. */
void probes_saw_step(void);

#endif
