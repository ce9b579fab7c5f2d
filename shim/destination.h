/* Which run a process reports to, and where. The wrapper normally says so in the environment.
 *
 * With no wrapper, the shim works it out as the wrapper would, and the job's first process keeps
 * the launch record itself. For the recorder, which calls this as the framework loads, and for
 * each profiled block. */
#ifndef SHIM_DESTINATION_H
#define SHIM_DESTINATION_H

#include "common/job/ranks.h"
#include "common/send/endpoint.h"

struct destination {
    char run_id[ID_MAX + 1];
    struct scope scope;
    char folder[PATH_MAX]; /* for journals; empty if there is none */
    struct endpoint endpoint;
    bool forwards; /* the journals that others leave in the folder, as no wrapper here does */
    struct journal launch; /* closed, unless this process stands in for the wrapper */
};

/* Reads the environment, which the job may change later. `destination` starts as zeros, and must
 * last for ever. */
int destination_open(struct destination *destination);

/* Before a forked child's first op. Like any other child, it may have been given a run of its own.
 */
void destination_follow_fork(struct destination *destination);

#endif
