#include "common/compare/op_change.h"

#include <math.h>

const char *const op_change_names[OP_CHANGE_COUNT] = {"widened", "narrowed", "switched",
                                                      "added",   "removed",  "same"};

/* The part of an op that must move between dtypes that both runs use, to count as a change. Calls
 * are exact, work varies with the batches' shapes, and times and estimates vary from run to run. */
static const double CALLS_TOLERANCE = 0.001, WORK_TOLERANCE = 0.01, NOISE_TOLERANCE = 0.05;

/* One op's amounts by dtype, in the two runs. */
struct mixes {
    double a[DTYPE_COUNT], b[DTYPE_COUNT];
};

double dtypes_total(const double amounts[DTYPE_COUNT]) {
    double total = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        total += amounts[dtype];
    return total;
}

void op_use_add(struct op_use *sum, const struct op_use *part) {
    sum->ran |= part->ran;
    sum->steps = part->steps;
    sum->is_estimate = part->is_estimate;
    sum->time_ns += part->time_ns;
    for (int phase = 0; phase <= ALL_PHASES; phase++) {
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            sum->calls.of[phase][dtype] += part->calls.of[phase][dtype];
            sum->work.of[phase][dtype] += part->work.of[phase][dtype];
        }
    }
}

static bool both_have_some(const struct mixes *mixes) {
    return dtypes_total(mixes->a) > 0 && dtypes_total(mixes->b) > 0;
}

static struct mixes mixes_of(const struct tally *a, const struct tally *b, int phase) {
    struct mixes mixes;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        mixes.a[dtype] = a->of[phase][dtype];
        mixes.b[dtype] = b->of[phase][dtype];
    }
    return mixes;
}

static struct mixes of_known_width(struct mixes mixes) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (!dtype_bits[dtype])
            mixes.a[dtype] = mixes.b[dtype] = 0;
    return mixes;
}

/* An op that as a whole went to or from integers must still show that. */
static void keep_known_widths(struct mixes *mixes, int phase) {
    const struct mixes known = of_known_width(*mixes);
    if (phase != ALL_PHASES || both_have_some(&known))
        *mixes = known;
}

static bool use_the_same_dtypes(const struct mixes *mixes) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if ((mixes->a[dtype] > 0) != (mixes->b[dtype] > 0))
            return false;
    return true;
}

/* The share that would have to change its dtype to turn one mix into the other. */
static double moved_share(const struct mixes *mixes) {
    double total_a = dtypes_total(mixes->a), total_b = dtypes_total(mixes->b), moved = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        moved += fabs(mixes->b[dtype] / total_b - mixes->a[dtype] / total_a);
    return moved / 2;
}

static double share_wider_than(const double amounts[DTYPE_COUNT], int width) {
    double wider = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        wider += dtype_bits[dtype] > width ? amounts[dtype] : 0;
    return wider / dtypes_total(amounts);
}

static enum op_change change_of(const struct mixes *mixes, double tolerance,
                                enum op_class op_class) {
    if (!both_have_some(mixes) || (use_the_same_dtypes(mixes) && moved_share(mixes) < tolerance))
        return OP_SAME;
    /* A gradient scaler goes with fp16, and its few fp32 calls must not hide that switch. */
    double moved = moved_share(mixes);
    double least_shift = op_class_has_flops(op_class) ? fmin(tolerance, moved / 2) : moved / 4;
    /* The edge of low precision decides first, so that the word agrees with the coverage. */
    static const int edges[] = {16, 32, 19, 8, 4};
    const struct mixes known = of_known_width(*mixes);
    for (size_t i = 0; both_have_some(&known) && i < COUNT_OF(edges); i++) {
        double shift = share_wider_than(known.b, edges[i]) - share_wider_than(known.a, edges[i]);
        if (fabs(shift) > least_shift)
            return shift > 0 ? OP_WIDENED : OP_NARROWED;
    }
    return OP_SWITCHED;
}

/* Calls that are made once, as when a model is built, weigh less in a longer run. They can explain
 * the difference if that run has no fewer calls of each dtype, and no more of them in a step. */
static bool differs_by_length_alone(const struct op_pair *pair, const struct mixes *calls) {
    double steps_a = pair->a->steps, steps_b = pair->b->steps;
    bool a_is_shorter = steps_a < steps_b;
    if (!(a_is_shorter || steps_b < steps_a) || moved_share(calls) < CALLS_TOLERANCE)
        return false;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        double shorter = a_is_shorter ? calls->a[dtype] : calls->b[dtype];
        double longer = a_is_shorter ? calls->b[dtype] : calls->a[dtype];
        if (longer < shorter || longer * fmin(steps_a, steps_b) > shorter * fmax(steps_a, steps_b))
            return false;
    }
    return true;
}

static enum op_change change_within(const struct op_pair *pair, int phase) {
    struct mixes calls = mixes_of(&pair->a->calls, &pair->b->calls, phase);
    struct mixes work = mixes_of(&pair->a->work, &pair->b->work, phase);
    /* Any change in a matmul matters. Other ops also do index arithmetic and set-up. */
    if (!op_class_has_flops(pair->op_class)) {
        keep_known_widths(&calls, phase);
        keep_known_widths(&work, phase);
        if (both_have_some(&calls) && use_the_same_dtypes(&work) &&
            differs_by_length_alone(pair, &calls))
            return OP_SAME;
    }
    bool is_estimate = pair->a->is_estimate || pair->b->is_estimate;
    bool is_noisy = is_estimate || pair->basis == BASIS_GPU_TIME;
    /* Time differs between two runs of one job. */
    enum op_change change =
        pair->basis == BASIS_TIME
            ? OP_SAME
            : change_of(&work, is_noisy ? NOISE_TOLERANCE : WORK_TOLERANCE, pair->op_class);
    return change != OP_SAME
               ? change
               : change_of(&calls, is_estimate ? NOISE_TOLERANCE : CALLS_TOLERANCE, pair->op_class);
}

static bool ran_in(const struct op_use *use, enum phase phase) {
    return dtypes_total(use->calls.of[phase]) > 0 || dtypes_total(use->work.of[phase]) > 0;
}

enum op_change op_change_in_phase(const struct op_pair *pair, enum phase phase) {
    if (ran_in(pair->a, phase) != ran_in(pair->b, phase))
        return ran_in(pair->a, phase) ? OP_REMOVED : OP_ADDED;
    return change_within(pair, phase);
}

enum op_change op_change_overall(const struct op_pair *pair) {
    if (pair->a->ran != pair->b->ran)
        return pair->a->ran ? OP_REMOVED : OP_ADDED;
    enum op_change change = change_within(pair, ALL_PHASES);
    if (change != OP_SAME)
        return change;
    /* Phases may change in ways that cancel out. */
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        enum op_change own = change_within(pair, phase);
        if (own != OP_SAME)
            change = change == OP_SAME || change == own ? own : OP_SWITCHED;
    }
    return change;
}

bool op_change_is_notable(enum op_change change, enum op_class op_class) {
    if (op_class == CLASS_CAST)
        return change == OP_ADDED || change == OP_REMOVED;
    return change != OP_SAME && op_class_computes(op_class);
}
