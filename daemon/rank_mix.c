#include "daemon/rank_mix.h"

#include <math.h>
#include <stdlib.h>

/* A dtype with a smaller share is not one that the rank uses. */
static const double USED_SHARE = 0.01;
/* The share of a rank's work that must be in other dtypes than the typical rank's. */
static const double MOVED_SHARE = 0.05;
/* How far apart two ranks' mean calls can be in size, and still be alike. */
static const double ALIKE_CALL_SIZE = 0.05;

static double total_of(const struct rank_mix *mix) {
    double total = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        total += mix->work[dtype];
    return total;
}

double rank_mix_share(const struct rank_mix *mix, enum dtype dtype) {
    return mix->work[dtype] / total_of(mix);
}

static bool uses_low(const struct rank_mix *mix, enum dtype dtype) {
    return dtype_is_low_precision(dtype) && rank_mix_share(mix, dtype) >= USED_SHARE;
}

/* DTYPE_OTHER if it uses none. */
static enum dtype main_low_dtype(const struct rank_mix *mix) {
    enum dtype most = DTYPE_OTHER;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (uses_low(mix, dtype) && (most == DTYPE_OTHER || mix->work[dtype] > mix->work[most]))
            most = dtype;
    return most;
}

static double low_share(const struct rank_mix *mix) {
    double low = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        low += dtype_is_low_precision(dtype) ? mix->work[dtype] : 0;
    return low / total_of(mix);
}

static int by_falling_low_share(const void *left, const void *right) {
    const struct rank_mix *a = left, *b = right;
    double difference = low_share(b) - low_share(a);
    return difference != 0 ? ORDER_OF(difference, 0) : ORDER_OF(a->rank, b->rank);
}

struct rank_mix rank_mix_typical(struct rank_mix *mixes, size_t count) {
    qsort(mixes, count, sizeof *mixes, by_falling_low_share);
    size_t users[DTYPE_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        users[main_low_dtype(&mixes[i])]++;
    enum dtype commonest = main_low_dtype(&mixes[0]);
    for (size_t i = 1; i < count; i++)
        if (users[main_low_dtype(&mixes[i])] > users[commonest])
            commonest = main_low_dtype(&mixes[i]);
    size_t place = 0;
    for (size_t before = (users[commonest] - 1) / 2; place + 1 < count; place++)
        if (main_low_dtype(&mixes[place]) == commonest && before-- == 0)
            break;
    return mixes[place];
}

/* Batches of other sizes leave the number of calls as it is, and more steps leave their size. */
static bool run_the_same_model(const struct rank_mix *a, const struct rank_mix *b) {
    double size_a = total_of(a) / a->calls, size_b = total_of(b) / b->calls;
    return a->calls == b->calls || fabs(size_a - size_b) <= ALIKE_CALL_SIZE * fmax(size_a, size_b);
}

/* The stages of a pipeline hold different layers, so their shares may differ by design. They stand
 * out only if they have no low-precision dtype in common. */
bool rank_mix_differs(const struct rank_mix *mix, const struct rank_mix *typical) {
    double moved = 0;
    bool has_dtype_in_common = false;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        moved += fabs(rank_mix_share(mix, dtype) - rank_mix_share(typical, dtype)) / 2;
        has_dtype_in_common |= uses_low(mix, dtype) && uses_low(typical, dtype);
    }
    return moved >= MOVED_SHARE && (!has_dtype_in_common || run_the_same_model(mix, typical));
}
