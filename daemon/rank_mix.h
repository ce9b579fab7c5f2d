/* Tells which ranks compute in another precision than the rest. Plain values: any thread. */
#ifndef DAEMON_RANK_MIX_H
#define DAEMON_RANK_MIX_H

#include "common/vocabulary.h"

/* One rank's matmul, conv and attention work. */
struct rank_mix {
    int64_t rank;
    double calls;
    double work[DTYPE_COUNT]; /* not all 0 */
};

double rank_mix_share(const struct rank_mix *mix, enum dtype dtype);

/* The median of the ranks that use the commonest low-precision dtype, or none. Where that leaves a
 * choice, the one with more low precision. It sorts `mixes`, of which there is at least one. */
struct rank_mix rank_mix_typical(struct rank_mix *mixes, size_t count);

bool rank_mix_differs(const struct rank_mix *mix, const struct rank_mix *typical);

#endif
