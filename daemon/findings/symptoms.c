#include "daemon/findings/symptoms.h"

#include <math.h>
#include <string.h>

#include "common/model/cause_detail.h"
#include "common/run/reason_rules.h"
#include "daemon/findings/fault.h"

/* What the processes say of every step. Steps are 0 for none. */
struct alarms {
    int64_t non_finite_step, stalled_step;
    double non_finite_share, skipped_share;
    bool has_scaler;
};

static struct alarms read_alarms(struct db *db, int64_t run) {
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT coalesce(min(first_non_finite_step), 0), coalesce(min(stalled_step), 0),"
                 " min(max(1.0 * non_finite_losses / losses), 1.0),"
                 " min(max(1.0 * skipped_steps / scaler_steps), 1.0), total(scaler_steps) > 0"
                 " FROM sources WHERE run = ?",
                 "i", run);
    if (!db_next(db, row))
        return (struct alarms){0};
    return (struct alarms){db_integer(row, 0), db_integer(row, 1), db_real(row, 2), db_real(row, 3),
                           db_integer(row, 4) > 0};
}

static double examined(struct parts parts) {
    return parts_sum(parts).flops;
}

static double affected(struct parts parts) {
    return parts_sum(parts).bytes;
}

static int64_t step_of(const struct part *part) {
    return part->cause.detail >> DETAIL_STEP_SHIFT;
}

static int compare_steps_later_first(const void *left, const void *right) {
    return ORDER_OF(step_of(right), step_of(left));
}

static int compare_reasons(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    return ORDER_OF(a->cause.reason, b->cause.reason);
}

/* One line is one fault for each remedy, whatever its ops and modules. */
static int compare_faults(const void *left, const void *right) {
    const struct cause *a = &((const struct part *)left)->cause,
                       *b = &((const struct part *)right)->cause;
    const uint32_t variant = DETAIL_OF_AVERAGES | DETAIL_LACKS_GRADIENTS;
    int order = compare_reasons(left, right);
    order = order ? order : ORDER_OF(a->detail & variant, b->detail & variant);
    order = order ? order : strcmp(a->location.file, b->location.file);
    return order ? order : ORDER_OF(a->location.line, b->location.line);
}

static struct fault fault_of(struct parts parts, double share, int64_t first_step) {
    return (struct fault){*parts.items,
                          parts,
                          {-1, NAN, NAN, 0},
                          reason_rules[parts.items->cause.reason].basis,
                          share,
                          first_step,
                          NAN};
}

/* `whole` is what the share is of. */
static void judge_line(struct parts line, double whole, struct buffer *findings) {
    struct fault fault = fault_of(line, fmin(affected(line) / whole, 1), 0);
    for (const struct part *part = line.items; part < line.items + line.count; part++) {
        if (part->amounts.bytes > fault.heaviest.amounts.bytes)
            fault.heaviest = *part;
        if (step_of(part) && (!fault.first_step || step_of(part) < fault.first_step))
            fault.first_step = step_of(part);
    }
    parts_sort(line, parts_compare_cause_modules);
    if (whole > 0 && fault.share >= reason_rules[fault.heaviest.cause.reason].least_affected)
        buffer_append(findings, &fault, sizeof fault);
}

/* Sorts the line, and leaves out the tallies that a later one has replaced, as after a warm-up. */
static struct parts latest_tally(struct parts line) {
    parts_sort(line, compare_steps_later_first);
    return parts_take_alike(&line, compare_steps_later_first);
}

/* A stale cast is wrong each time, so its share tells how much of the job it is in. */
static void judge_lines(struct parts parts, struct buffer *findings) {
    const double of_reason = examined(parts);
    while (parts.count) {
        struct parts line = parts_take_alike(&parts, compare_faults);
        line = line.items->cause.reason == REASON_LOST_UPDATES ? latest_tally(line) : line;
        judge_line(line, line.items->cause.reason == REASON_STALE_CAST ? of_reason : examined(line),
                   findings);
    }
}

/* What was seen before an alarm's step may belong to an earlier one that passed. */
static uint64_t distance(const struct part *part, int64_t step) {
    const int64_t own = step_of(part);
    return own >= step ? (uint64_t)(own - step) : UINT32_MAX + (uint64_t)(step - own);
}

/* An alarm is one finding, with or without a place. Later overflows may only follow from the first.
 */
static void add_alarm(struct parts all, enum reason reason, double share, int64_t step,
                      struct buffer *findings) {
    struct part unplaced = {
        .op = "", .device = "", .module = "", .cause = cause_without_blame(reason)};
    struct part *first = NULL;
    for (struct part *part = all.items; part && part < all.items + all.count; part++)
        if (part->cause.reason == reason &&
            (!first || distance(part, step) < distance(first, step)))
            first = part;
    struct fault fault = fault_of((struct parts){first ? first : &unplaced, 1}, share, step);
    fault.parts = (struct parts){first, first != NULL};
    buffer_append(findings, &fault, sizeof fault);
}

void symptoms_find(struct db *db, int64_t run, struct estimate *symptoms, struct buffer *findings) {
    const struct alarms alarms = read_alarms(db, run);
    estimate_read_symptoms(db, run, symptoms);
    const struct parts all = parts_in(&symptoms->parts);
    parts_sort(all, compare_faults);
    for (struct parts rest = all; rest.count;) {
        const struct parts own = parts_take_alike(&rest, compare_reasons);
        const enum reason reason = own.items->cause.reason;
        if (reason_rules[reason].least_affected > 0 &&
            !(reason == REASON_NO_SCALER && alarms.has_scaler))
            judge_lines(own, findings);
    }
    if (alarms.non_finite_step)
        add_alarm(all, REASON_NON_FINITE, alarms.non_finite_share, alarms.non_finite_step,
                  findings);
    if (alarms.stalled_step)
        add_alarm(all, REASON_SKIPPED_STEPS, alarms.skipped_share, alarms.stalled_step, findings);
}
