/* The "speed" of a comparison: whether the step got faster, and what the changes of dtype did to
 * it. */
#include <string.h>

#include "common/compare/compare.h"
#include "common/json/json.h"
#include "common/run/number_text.h"
#include "common/run/step_time.h"

/* Two runs of one job on one machine differ by as much. */
static const double NOISE = 0.05;

static bool write_obstacle(const struct run_facts *a, const struct run_facts *b,
                           struct buffer *out) {
    if (!a->hardware || !b->hardware)
        buffer_printf(out, "the hardware of the %s run is not known",
                      a->hardware ? "second" : "first");
    else if (strcmp(a->hardware, b->hardware) != 0)
        buffer_printf(out, "the first run was on %s, and the second on %s", a->hardware,
                      b->hardware);
    else if (a->ranks != b->ranks)
        buffer_append_text(out, "the runs have different numbers of ranks");
    return out->size;
}

/* Ranks work side by side, so a step's time holds only one's ops. */
static double per_step(const struct run *run, double amount) {
    return amount / count_or_nan(run->facts.steps) / fmax((double)run->facts.ranks, 1);
}

/* What the ops whose dtype changed add to a step, in seconds, with the casts that come or go with
 * them. It is 0 if no op changed, and NaN if a run's ops have no time. */
static double time_in_changed_ops(const struct run *a, const struct run *b, struct error *error,
                                  int *result) {
    struct aligned_ops aligned;
    aligned_start(&aligned, (const struct run *[]){a, b}, RUN_PAIR,
                  (struct measure_by){BASIS_TIME, -1});
    const bool is_timed = aligned.runs[RUN_A].work > 0 && aligned.runs[RUN_B].work > 0;
    bool any_changed = false;
    double added_ns = 0;
    while (aligned_next(&aligned)) {
        const struct op_pair pair = aligned_pair(&aligned, RUN_A, RUN_B);
        const enum op_change change = op_change_overall(&pair);
        /* Another kernel may take a product's place in another dtype. Other ops come with the
         * model. */
        const bool has_changed =
            op_class_computes(pair.op_class) &&
            (change < OP_ADDED || (change != OP_SAME && op_class_has_flops(pair.op_class)));
        any_changed |= has_changed;
        if (has_changed || pair.op_class == CLASS_CAST)
            added_ns += per_step(b, pair.b->time_ns) - per_step(a, pair.a->time_ns);
    }
    *result = aligned_end(&aligned, NULL, error);
    return !is_timed ? (double)NAN : any_changed ? added_ns / 1e9 : 0;
}

static struct label label_seconds(double seconds) {
    return label_duration(fabs(seconds) * 1e9);
}

static void write_changed_ops(struct buffer *out, double added, double whole) {
    if (added == 0 && !isnan(whole))
        buffer_append_text(out, "; no op changed its dtype, so the cause lies elsewhere");
    if (added == 0 || isnan(added))
        return;
    buffer_printf(out, "; the ops whose dtype changed, with their casts, take %s %s",
                  label_seconds(added).text, added < 0 ? "less" : "more");
    if (added / whole > 0 && added / whole < 1)
        buffer_printf(out, ", which is %s of the difference", label_percent(added / whole).text);
    else if (added / whole >= 1)
        buffer_append_text(out, ", which is all of the difference");
}

static void write_other_work(struct buffer *out, const struct run *a, const struct run *b) {
    const struct coverage of_a = run_work(a), of_b = run_work(b);
    const double ratio = per_step(b, coverage_total(&of_b, BASIS_FLOPS)) /
                         per_step(a, coverage_total(&of_a, BASIS_FLOPS));
    if (isfinite(ratio) && ratio > 0 && fabs(ratio - 1) > NOISE)
        buffer_printf(out, "; a step now does %s times the FLOPs", label_decimal(ratio, 3).text);
}

int compare_speed(const struct run *a, const struct run *b, cJSON *comparison,
                  struct error *error) {
    const struct step_time of_a = run_step_time(a), of_b = run_step_time(b);
    if (isnan(of_a.usual) || isnan(of_b.usual)) {
        cJSON_AddNullToObject(comparison, "speed");
        return 0;
    }
    int result = 0;
    SCOPED(buffer) obstacle = {0}, text = {0};
    const bool is_comparable = !write_obstacle(&a->facts, &b->facts, &obstacle);
    /* Ops' times are of the whole run, and the usual step is of one side of a change. */
    const bool is_steady = !a->changes.count && !b->changes.count;
    const double ratio = of_b.usual / of_a.usual, difference = of_b.usual - of_a.usual,
                 added = is_comparable && is_steady ? time_in_changed_ops(a, b, error, &result)
                                                    : (double)NAN;
    const bool is_clear =
        fabs(ratio - 1) > NOISE && (of_b.quick > of_a.slow || of_b.slow < of_a.quick);
    const char *change = !is_comparable ? NULL
                         : !is_clear    ? "same"
                         : ratio < 1    ? "faster"
                                        : "slower";
    if (!is_comparable) {
        buffer_printf(&text, "step time is not compared: %s", buffer_text(&obstacle));
    } else {
        buffer_printf(&text, is_clear ? "a step got %s" : "a step takes about the %s time", change);
        buffer_printf(&text, ": from %s to %s", label_seconds(of_a.usual).text,
                      label_seconds(of_b.usual).text);
        write_changed_ops(&text, added, is_clear ? difference : (double)NAN);
        write_other_work(&text, a, b);
    }
    cJSON *speed = cJSON_AddObjectToObject(comparison, "speed");
    json_add_text(speed, "change", change);
    json_add_share(speed, "step_seconds_a", of_a.usual);
    json_add_share(speed, "step_seconds_b", of_b.usual);
    json_add_share(speed, "changed_ops_seconds", added);
    json_add_text(speed, "text", buffer_text(&text));
    if (text.failed)
        json_note_failure();
    return result;
}
