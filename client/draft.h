/* A run that the client puts together itself, from a saved program or from traces.
 * Start from {0}, add to it, take its document, and end with draft_free. One thread. */
#ifndef CLIENT_DRAFT_H
#define CLIENT_DRAFT_H

#include <cjson/cJSON.h>

#include "client/draft_gpu.h"
#include "client/launch.h"
#include "common/buffer.h"
#include "common/measure_by.h"

/* Each part is NULL or negative when it is not known. */
struct draft_facts {
    const char *id; /* a new one if NULL */
    const char *kind, *framework, *framework_version, *amp_dtype, *amp_level, *gpu_note;
    int64_t started_ms, ended_ms; /* negative if not known; the daemon then dates the run */
    int64_t steps;
    int64_t ranks; /* if 0, those that have ops */
    bool complete;
    bool is_from_elsewhere; /* the current folder's git commit says nothing about it */
};

struct draft_amounts {
    int64_t calls;
    double flops, bytes; /* NaN if not known */
};

struct draft {
    void *tree;         /* finds a row by its rank and key */
    struct buffer rows; /* pointers to the same rows */
    struct draft_gpu gpu;
    cJSON *hosts; /* by rank */
    cJSON *blind_spots;
    bool failed; /* memory ran out */
};

/* Adds to a row of any kind. The key's strings are copied; its context is not used. */
void draft_add(struct draft *draft, int rank, const struct row_key *key,
               struct draft_amounts amounts);

/* Names the host of a rank. The run's is its lowest rank's. */
void draft_set_host(struct draft *draft, int rank, const char *host);

/* False if the draft has it already. */
bool draft_add_blind_spot(struct draft *draft, const char *kind, const char *detail);

/* An "ampprof.run/1" document, which the caller deletes; NULL if memory ran out. With `labels`,
 * the run is named as `ampprof run` would name it. */
cJSON *draft_document(const struct draft *draft, const struct draft_facts *facts,
                      const struct launch_options *labels, struct measure_by by);

void draft_free(struct draft *draft);

#endif
