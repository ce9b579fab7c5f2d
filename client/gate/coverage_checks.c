/* --min-coverage, --min-tensor-core and --max-drop: shares of the work against their limits. */
#include "client/gate/judgement.h"
#include "client/gate/same_work.h"
#include "common/json/read.h"
#include "common/run/number_text.h"
#include "common/run/unweighed.h"

/* Enough to spell a limit as the user gave it. */
enum { LIMIT_DIGITS = 12 };

static struct label label_limit(double share) {
    return label_decimal(share * 100, LIMIT_DIGITS);
}

/* A value that is on its limit passes, however the two were rounded. */
static bool exceeds(double value, double limit) {
    return without_rounding_error(value - limit) > 0;
}

/* In percent, with as many decimals as tell it from its limit. */
static void write_percent(struct buffer *out, double share, double limit) {
    double gap = fabs(without_rounding_error(share - limit)) * 100;
    int decimals = 1;
    while (decimals < 12 && gap > 0 && gap < pow(10, -decimals))
        decimals++;
    if (gap == 0)
        buffer_printf(out, "%s", label_limit(limit).text);
    else
        buffer_printf(out, "%.*f", decimals, share * 100);
}

/* The detail so far names what `share` is. */
static enum gate_result judge_floor(struct judge *judge, double share, double floor) {
    if (isnan(share)) {
        buffer_append_text(&judge->detail, " is not known for this run");
        return GATE_UNKNOWN;
    }
    bool is_below = exceeds(floor, share);
    buffer_append_text(&judge->detail, " is ");
    write_percent(&judge->detail, share, floor);
    buffer_printf(&judge->detail, "%%, %s the floor of %s%%", is_below ? "below" : "not below",
                  label_limit(floor).text);
    return is_below ? GATE_FAIL : GATE_PASS;
}

/* The share is NaN if the rules ask for no guess. */
static struct guess judge_guess_coverage(const struct judge *judge, const struct run *run) {
    return judge->rules->allow_incomplete ? (struct guess){.share = NAN, .least = NAN}
                                          : guess_coverage(run, judge->rules->by);
}

/* For a result that the guess would overturn. */
static enum gate_result doubt(struct judge *judge, const char *op, double share) {
    buffer_printf(
        &judge->detail,
        "; but the FLOPs of %s are not known, and going by its size coverage may be %s; %s", op,
        label_percent(share).text, JUDGE_ALLOW_INCOMPLETE);
    return GATE_UNKNOWN;
}

/* The share in kernels whose dtype is not known, unless only what was seen is to be judged. */
static double unnamed_share(const struct judge *judge, const struct coverage_shares *coverage) {
    bool counts = coverage->basis == BASIS_GPU_TIME && !judge->rules->allow_incomplete;
    return counts ? coverage->of[BASIS_GPU_TIME][DTYPE_UNKNOWN] : 0;
}

/* For a result that such kernels could overturn. */
static enum gate_result doubt_kernels(struct judge *judge, double share) {
    buffer_printf(&judge->detail,
                  "; but %s of GPU time is in kernels whose names give no dtype; %s",
                  label_percent(share).text, JUDGE_ALLOW_INCOMPLETE);
    return GATE_UNKNOWN;
}

static void name_coverage(struct judge *judge, const struct coverage_shares *coverage) {
    buffer_printf(&judge->detail, "%s coverage",
                  or_else(word_name(dtype_names, coverage->dtype), "low-precision"));
    if (coverage->basis >= 0)
        buffer_printf(&judge->detail, " by %s", label_basis(coverage->basis));
}

void judge_coverage(struct judge *judge, const struct coverage_shares *coverage) {
    name_coverage(judge, coverage);
    double share = coverage->covered, floor = judge->rules->min_coverage;
    enum gate_result result = judge_floor(judge, share, floor);
    const struct guess guess = judge_guess_coverage(judge, judge->run);
    if (result == GATE_PASS && guess.uncovered_op && exceeds(floor, guess.least))
        result = doubt(judge, guess.uncovered_op, guess.least);
    else if (result == GATE_FAIL && guess.op && !exceeds(floor, guess.share))
        result = doubt(judge, guess.op, guess.share);
    double unnamed = unnamed_share(judge, coverage);
    if (result == GATE_FAIL && !exceeds(floor, share + unnamed))
        result = doubt_kernels(judge, unnamed);
    judge_conclude(judge, "min-coverage", result, share, floor);
}

void judge_tensor_core(struct judge *judge) {
    const struct run_gpu *gpu = &judge->run->gpu;
    buffer_append_text(&judge->detail, "the Tensor Cores' share of GPU time");
    if (gpu->traced_share < 1)
        buffer_printf(&judge->detail, ", in the %s that was traced,",
                      label_percent(gpu->traced_share).text);
    double share = gpu->tensor_core, floor = judge->rules->min_tensor_core;
    judge_conclude(judge, "min-tensor-core", judge_floor(judge, share, floor), share, floor);
}

/* The work that a drop is measured in: that of one width or less, or of the dtype asked for. */
struct width {
    const char *name; /* NULL for the comparison's own coverage */
    int bits;
};

static const struct width widths[] = {{NULL, 16}, {"8 bits or fewer", 8}, {"4 bits", 4}};

static double share_within(const struct coverage_shares *coverage, const struct width *width) {
    if (!width->name)
        return coverage->covered;
    double share = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (dtype_is_low_precision(dtype) && dtype_bits[dtype] <= width->bits)
            share += coverage->of[coverage->basis][dtype];
    return share;
}

/* A fix may remove narrow work, such as a padded size, and so lower the share with nothing made
 * wider. */
static bool fell_by_a_fix(const struct comparison *comparison, const double shares[RUN_PAIR]) {
    bool has_steps =
        comparison->runs[RUN_A]->facts.steps > 0 && comparison->runs[RUN_B]->facts.steps > 0;
    double wider[RUN_PAIR];
    for (int side = 0; side < RUN_PAIR; side++) {
        const struct run *run = comparison->runs[side];
        const struct coverage work = run_work(run);
        wider[side] = (1 - shares[side]) * coverage_total(&work, comparison->by.basis) /
                      (has_steps ? (double)run->facts.steps : 1);
    }
    return compared_findings_count(comparison->findings, FINDING_FIXED) &&
           wider[RUN_B] <= wider[RUN_A] * (1 + 1e-9);
}

/* The share of the baseline's work that was narrower than is safe, and has been mended. */
static double share_made_safe(const struct comparison *comparison) {
    double share = 0;
    FOR_EACH(compared, comparison->findings)
        if (compared->change == FINDING_FIXED && compared->shown->kind == FINDING_NUMERICS &&
            compared->shown->basis == comparison->by.basis)
            share += compared->shown->share;
    return share;
}

/* Appends what became of the share, and returns the drop that counts against the limit. */
static double write_drop(struct judge *judge, const double shares[RUN_PAIR], double made_safe,
                         double limit) {
    const double ESTIMATE_MARGIN = 1.01;
    double drop = without_rounding_error(shares[RUN_A] - shares[RUN_B]);
    buffer_printf(&judge->detail, " went from %s to %s", label_percent(shares[RUN_A]).text,
                  label_percent(shares[RUN_B]).text);
    if (drop <= 0)
        return drop;
    if (drop <= made_safe * ESTIMATE_MARGIN ||
        (isnan(judge->rules->max_drop) && makes_safe(judge->comparison, NULL))) {
        buffer_append_text(&judge->detail, ", but only because a fix widened what was not safe");
        return 0;
    }
    if (isnan(judge->rules->max_drop) && fell_by_a_fix(judge->comparison, shares)) {
        buffer_append_text(&judge->detail, ", but only because a fix left less narrow work");
        return 0;
    }
    buffer_append_text(&judge->detail, ": a drop of ");
    write_percent(&judge->detail, drop, limit);
    buffer_printf(&judge->detail, " points, %s the %s allowed",
                  exceeds(drop, limit) ? "more than" : "within", label_limit(limit).text);
    return drop;
}

void judge_drop(struct judge *judge) {
    const struct comparison *comparison = judge->comparison;
    double limit = fmax(judge->rules->max_drop, 0), worst = NAN;
    if (isnan(comparison->delta)) {
        buffer_append_text(&judge->detail, text_or(comparison->json, "verdict", ""));
        judge_conclude(judge, "max-drop", GATE_UNKNOWN, NAN, limit);
        return;
    }
    name_coverage(judge, &comparison->coverages[RUN_B]);
    for (size_t i = 0; i < (comparison->by.dtype < 0 ? COUNT_OF(widths) : 1); i++) {
        const double shares[RUN_PAIR] = {share_within(&comparison->coverages[RUN_A], &widths[i]),
                                         share_within(&comparison->coverages[RUN_B], &widths[i])};
        if (widths[i].name && shares[RUN_A] == 0)
            break;
        if (widths[i].name)
            buffer_printf(&judge->detail, "; the share at %s", widths[i].name);
        worst = fmax(worst, write_drop(judge, shares, i ? 0 : share_made_safe(comparison), limit));
    }
    enum gate_result result = exceeds(worst, limit) ? GATE_FAIL : GATE_PASS;
    const struct guess before = judge_guess_coverage(judge, judge->baseline),
                       now = judge_guess_coverage(judge, judge->run);
    /* A guess cannot excuse a drop at a narrower width. */
    bool is_overturned = exceeds(before.share - now.share, limit)
                             ? result == GATE_PASS
                             : result == GATE_FAIL && !exceeds(worst, -comparison->delta);
    if ((before.op || now.op) && is_overturned)
        result = doubt(judge, now.op ? now.op : before.op, now.share);
    /* Such kernels as both runs have are taken to be the same ones. */
    double unnamed_a = unnamed_share(judge, &comparison->coverages[RUN_A]),
           unnamed_b = unnamed_share(judge, &comparison->coverages[RUN_B]);
    if (exceeds(worst + unnamed_a - unnamed_b, limit) != exceeds(worst, limit))
        result = doubt_kernels(judge, fmax(unnamed_a, unnamed_b));
    judge_conclude(judge, "max-drop", result, worst, limit);
}
