#include "shim/health/update_rounds.h"

#include "common/model/cause_detail.h"
#include "shim/attributes.h"
#include "shim/health/record.h"

enum { ENTRIES_MAX = 1 << 14, UNITS_IN_PASS = 1 << 12, BIASED_STEPS = 30 };

static const double RATE_CHANGE = 1.02; /* the least that counts, from one round to the next */
static const double USUAL_BETA1 = 0.9;

struct update {
    struct symptom symptom;
    unsigned traits;
    size_t whole;
    uint64_t before, operand, after; /* hashes */
    bool has_wider_operand;
    /* Shares of the window: of what was to change, of that part which did not, and of all that did
     * not. */
    double meant, lost, still;
};

/* What any other op says of the updates. */
struct clue {
    unsigned traits; /* none for noise */
    size_t whole;
    uint64_t first, operand;
    bool is_narrow;
    double zeros; /* the share of them in the operand */
};

struct tally {
    uint64_t step; /* in which it began, or 0 */
    double meant, lost;
    struct symptom latest;
};

enum { WEIGHTS, AVERAGES, TALLY_COUNT };

static PER_JOURNAL struct rounds {
    struct buffer updates, clues;
    double rate, last_rate;
    uint64_t last_step;
    bool is_skipped, has_sure_weights, may_be_adam, has_peaked;
    struct tally tallies[TALLY_COUNT];
} rounds;

void rounds_skip(void) {
    rounds.is_skipped |= rounds.updates.size > 0;
}

static void append(struct buffer *list, const void *entry, size_t size) {
    list->failed |= list->size >= ENTRIES_MAX * size;
    if (!list->failed)
        buffer_append(list, entry, size);
}

void rounds_add_noise(size_t count) {
    append(&rounds.clues, &(struct clue){.whole = count}, sizeof(struct clue));
}

static void add_clue(const struct look *look, const struct reading *first,
                     const struct reading *operand) {
    struct clue clue = {look->traits, first->whole, values_hash(first->values),
                        values_hash(operand->values),
                        .is_narrow = dtype_is_low_precision(look->key.dtype)};
    for (size_t i = 0; clue.is_narrow && i < operand->values.count; i++)
        clue.zeros += values_at(operand->values, i) == 0;
    clue.zeros /= (double)operand->values.count;
    append(&rounds.clues, &clue, sizeof clue);
}

static void add_update(const struct look *look, const struct reading *first,
                       const struct reading *operand, const struct reading *result) {
    size_t meant = 0, lost = 0, still = 0;
    for (size_t i = 0; i < first->values.count; i++) {
        const double before = values_at(first->values, i);
        const bool is_meant =
            values_at(operand->values, i) != (look->traits & UPDATE_ADDS ? 0 : before);
        const bool is_still = values_at(result->values, i) == before;
        meant += is_meant;
        lost += is_meant && is_still;
        still += is_still;
    }
    const double count = (double)first->values.count;
    struct update update = {{REASON_LOST_UPDATES,
                             look->traits & UPDATE_OF_AVERAGE ? DETAIL_OF_AVERAGES : 0, look->key,
                             look->place, .starts_anew = true},
                            look->traits,
                            first->whole,
                            values_hash(first->values),
                            values_hash(operand->values),
                            values_hash(result->values),
                            dtype_is_wide(operand->values.dtype),
                            (double)meant / count,
                            (double)lost / count,
                            (double)still / count};
    update.symptom.key.dtype = first->values.dtype;
    /* Weights that are NaN are another fault. */
    if (!(first->flaws | operand->flaws))
        append(&rounds.updates, &update, sizeof update);
    rounds.has_sure_weights |= (look->traits & UPDATE_OF_WEIGHT) != 0;
}

void rounds_add(const struct look *look, const struct reading *first, const struct reading *operand,
                const struct reading *result) {
    rounds.rate = look->number > rounds.rate ? look->number : rounds.rate;
    rounds.may_be_adam |= (look->traits & UPDATE_DIVIDES) != 0;
    if (look->traits & (UPDATE_SUMS | UPDATE_SUBTRACTS))
        add_clue(look, first, operand);
    if (result)
        add_update(look, first, operand, result);
}

/* Kahan summation takes the new weight from the old one, or from the wider sum that it was to be.
 */
static bool finds_loss(const struct clue *clue, const struct update *update) {
    const uint64_t other = clue->first == update->after ? clue->operand : clue->first;
    return (clue->traits & UPDATE_SUBTRACTS) &&
           (clue->first == update->after || clue->operand == update->after) &&
           (other == update->before || (update->has_wider_operand && other == update->operand));
}

/* A copy loses an update only if its source is the target plus something. A master weight is not,
 * and keeps what the copy rounds away. Returns whether the copy says anything. */
static bool weigh_copy(struct update *copy, const struct clue *sum) {
    if (copy->has_wider_operand) {
        copy->lost = sum ? copy->lost : 0;
        return true;
    }
    /* If nothing moved, the target may be what it approaches, as is the average of a frozen weight.
     */
    if (!sum || !sum->is_narrow || copy->still == 1)
        return false;
    copy->meant = 1 - sum->zeros;
    copy->lost = copy->still > sum->zeros ? copy->still - sum->zeros : 0;
    return true;
}

static bool counts(struct update *update) {
    const struct clue *sum = NULL;
    if (rounds.has_sure_weights && !(update->traits & (UPDATE_OF_WEIGHT | UPDATE_OF_AVERAGE)))
        return false;
    BUFFER_EACH(const struct clue, clue, rounds.clues) {
        if (clue->whole != update->whole)
            continue;
        if (!clue->traits || finds_loss(clue, update))
            return false;
        sum = (clue->traits & UPDATE_SUMS) && clue->first == update->before ? clue : sum;
    }
    return !(update->traits & UPDATE_COPIES) || weigh_copy(update, sum);
}

static void add_to_tally(struct tally *tally, struct symptom symptom, uint64_t step, double meant,
                         double lost) {
    symptom.step = tally->step = tally->step ? tally->step : step;
    tally->meant += meant;
    tally->lost += lost;
    tally->latest = symptom;
    health_record(&symptom, meant, lost);
}

/* What was lost while the rate was still rising says nothing of the training. An empty tally takes
 * the place of the one so far. */
static void restart_weights(uint64_t step) {
    const struct tally old = rounds.tallies[WEIGHTS];
    if (!(old.meant > 0))
        return;
    rounds.tallies[WEIGHTS] = (struct tally){0};
    add_to_tally(&rounds.tallies[WEIGHTS], old.latest, step, 0, 0);
}

/* Adam's early factors are the rate over 1 - beta1^step, so they fall while the rate rises. With
 * another beta1 than the usual, a few more steps are taken for a warm-up. */
static double without_bias_correction(double factor, uint64_t step) {
    double power = 1;
    for (uint64_t i = 0; i < step && power > 1e-6; i++)
        power *= USUAL_BETA1;
    return factor * (1 - power);
}

/* Once the rate has fallen, a later rise is a restart and no warm-up. */
static bool is_warming_up(uint64_t step) {
    const double now = rounds.rate, before = rounds.last_rate;
    const bool falls = now * RATE_CHANGE < before;
    const bool rises = now > before * RATE_CHANGE ||
                       (rounds.may_be_adam && now < before &&
                        without_bias_correction(now, step) >
                            without_bias_correction(before, rounds.last_step) * RATE_CHANGE);
    rounds.has_peaked |= falls && !rises && rounds.last_step > BIASED_STEPS;
    rounds.last_rate = now;
    rounds.last_step = step;
    return rises && !rounds.has_peaked;
}

static void add_up(double passes, uint64_t step) {
    const bool warms_up = is_warming_up(step);
    if (warms_up)
        restart_weights(step);
    double elements = 0;
    BUFFER_EACH(struct update, update, rounds.updates) {
        if ((warms_up && !(update->traits & UPDATE_OF_AVERAGE)) || !counts(update))
            update->meant = 0;
        elements += update->meant * (double)update->whole;
    }
    BUFFER_EACH(const struct update, update, rounds.updates) {
        if (!(update->meant > 0))
            continue;
        const double units = passes * UNITS_IN_PASS * (double)update->whole / elements;
        add_to_tally(&rounds.tallies[update->traits & UPDATE_OF_AVERAGE ? AVERAGES : WEIGHTS],
                     update->symptom, step, units * update->meant, units * update->lost);
    }
    const struct tally *tallies = rounds.tallies;
    health_set(HEALTH_UPDATES, (uint64_t)(tallies[WEIGHTS].meant + tallies[AVERAGES].meant));
    health_set(HEALTH_LOST_UPDATES, (uint64_t)(tallies[WEIGHTS].lost + tallies[AVERAGES].lost));
}

void rounds_end(double passes, uint64_t step) {
    if (passes > 0 && !rounds.is_skipped && !rounds.updates.failed && !rounds.clues.failed)
        add_up(passes, step);
    buffer_free(&rounds.updates);
    buffer_free(&rounds.clues);
    rounds.rate = 0;
    rounds.is_skipped = rounds.has_sure_weights = false;
}
