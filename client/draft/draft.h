/* A run that the client puts together itself, from a saved program or from traces.
 * Start from {0}, add to it, finish it, and end with draft_free. One thread. */
#ifndef CLIENT_DRAFT_DRAFT_H
#define CLIENT_DRAFT_DRAFT_H

#include "client/draft/draft_gpu.h"
#include "client/launch/launch.h"
#include "common/base/buffer.h"
#include "common/run/run.h"

struct draft_amounts {
    int64_t calls;
    double flops, bytes; /* NaN if not known */
    double time_ns;      /* 0 if not known */
};

struct draft {
    void *tree;         /* finds a row by its rank and key */
    struct buffer rows; /* pointers to the same rows */
    struct draft_gpu gpu;
    struct run so_far; /* only its ranks' hosts and its blind spots */
    bool failed;       /* memory ran out */
};

/* Adds to a row of any kind. The key's strings are copied; its context is not used. */
void draft_add(struct draft *draft, int rank, const struct row_key *key,
               struct draft_amounts amounts);

/* Names the host of a rank. The run's is its lowest rank's. */
void draft_set_host(struct draft *draft, int rank, const char *host);

/* False if the draft has it already. */
bool draft_add_blind_spot(struct draft *draft, const char *kind, const char *detail);

/* Makes a finished run of the draft, whose kind and framework are the caller's to set. It has a new
 * id, and no coverage until it is measured. End with run_free. */
void draft_finish(const struct draft *draft, struct run *run);

/* Names it as `ampprof run` would. Unless it was made here, the current folder's commit and the
 * command say nothing about it. */
void draft_label(struct run *run, const struct launch_options *labels, bool is_made_here);

void draft_free(struct draft *draft);

#endif
