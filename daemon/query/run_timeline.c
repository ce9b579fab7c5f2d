#include "daemon/query/run_timeline.h"

#include <string.h>

#include "common/run/number_text.h"
#include "daemon/db/stored_marks.h"
#include "daemon/query/process_steps.h"

_Static_assert(MARKS_ON_GRID + 2 + 2 * PRECISION_CHANGES_MAX <= TIMELINE_POINTS_MAX,
               "the first step, the last and every change must fit");

static int64_t step_of(const struct step_mark *mark) {
    return (int64_t)mark->numbers[MARK_STEP];
}

static union mark_dtypes dtypes_of(const struct step_mark *mark) {
    return (union mark_dtypes){mark->numbers[MARK_DTYPES]};
}

static int compare_marks(const void *a, const void *b) {
    return ORDER_OF(step_of(a), step_of(b));
}

/* Keeps the earliest, in order. */
static void add_change(struct run *run, int64_t step, union mark_dtypes dtypes, int64_t rank) {
    struct precision_change change;
    FOR_EACH(known, run->changes) {
        if (known->step == step) {
            known->ranks++;
            return;
        }
    }
    change = (struct precision_change){
        step, rank, 1, dtypes.from, dtypes.to, .line = -1, .caller_line = -1};
    RUN_APPEND(run, run->changes, change);
    if (run->failed)
        return;
    struct precision_change *place = run->changes.items + run->changes.count - 1;
    for (; place > run->changes.items && place[-1].step > step; place--)
        *place = place[-1];
    *place = change;
    run->changes.count -= run->changes.count > PRECISION_CHANGES_MAX;
}

/* Returns the run's last step. No process sees a change that comes with a restart. */
static int64_t find_changes(struct db *db, int64_t key, struct buffer *slots, struct run *run) {
    int64_t last_step = 0, ended_at = 0;
    enum dtype ended_in = DTYPE_OTHER;
    for (struct process_steps each = process_steps_start(db, key, ALL_STEPS, EVERY_RANK);
         process_steps_next(&each);) {
        struct step_mark last = {{0}};
        stored_marks_load(db, each.source, slots);
        BUFFER_EACH(const struct step_mark, mark, *slots) {
            union mark_dtypes dtypes = dtypes_of(mark);
            if (step_of(mark) == 1 && each.before && each.before - ended_at <= 1 && ended_in &&
                dtypes.main) {
                dtypes.from = (uint8_t)ended_in;
                dtypes.to = dtypes.main;
            }
            if (step_of(mark) && dtypes.from != dtypes.to && dtypes.from < DTYPE_COUNT &&
                dtypes.to < DTYPE_COUNT)
                add_change(run, each.before + step_of(mark), dtypes, each.rank);
            last = step_of(mark) > step_of(&last) ? *mark : last;
        }
        ended_at = step_of(&last) ? each.before + step_of(&last) : 0;
        ended_in = dtypes_of(&last).main;
        last_step = ended_at > last_step ? ended_at : last_step;
    }
    return last_step;
}

/* The first step has a point of its own, as it holds the warm-up. So has the first of a change. */
static void place_points(struct run *run, int64_t last_step) {
    const int64_t stride = (int64_t)mark_stride((uint64_t)last_step);
    for (int64_t step = 1; step <= last_step && !run->failed;) {
        const struct timeline_point point = {step, -1, -1, .loss_scale = NAN};
        RUN_APPEND(run, run->timeline, point);
        int64_t next = (step / stride + 1) * stride;
        FOR_EACH(change, run->changes) {
            const int64_t edge = change->step - 1 > step ? change->step - 1 : change->step;
            next = edge > step && edge < next ? edge : next;
        }
        step = next > last_step && step < last_step ? last_step : next;
    }
}

struct point_sums {
    double low_flops, other_flops, seconds, steps;
    int64_t own_skips;  /* of the process in hand */
    int64_t scale_step; /* at which the point's scale was read */
};

struct merging {
    point_list points;
    struct point_sums *sums;
    size_t at; /* the first point that the process in hand has not passed */
};

static double rise(const struct step_mark *from, const struct step_mark *to,
                   enum mark_number number) {
    const uint64_t a = from->numbers[number], b = to->numbers[number];
    const bool is_flops = number == MARK_LOW_FLOPS || number == MARK_OTHER_FLOPS;
    return b <= a ? 0 : is_flops ? mark_flops_in(b) - mark_flops_in(a) : (double)(b - a);
}

/* The steps between two marks are taken to be alike. Marks lie on points unless a restart moved
 * them. */
static void add_stretch(struct merging *merging, const struct process_steps *process,
                        const struct step_mark *from, const struct step_mark *to) {
    const int64_t end = process->before + step_of(to);
    const double length = (double)(step_of(to) - step_of(from)),
                 seconds = rise(from, to, MARK_ELAPSED_US) / 1e6;
    for (int64_t step = process->before + step_of(from); step < end;) {
        while (merging->at < merging->points.count &&
               merging->points.items[merging->at].step <= step)
            merging->at++;
        if (merging->at == merging->points.count)
            return;
        struct timeline_point *point = &merging->points.items[merging->at];
        struct point_sums *sums = &merging->sums[merging->at];
        const int64_t reached = point->step < end ? point->step : end;
        const double part = (double)(reached - step) / length;
        sums->low_flops += part * rise(from, to, MARK_LOW_FLOPS);
        sums->other_flops += part * rise(from, to, MARK_OTHER_FLOPS);
        sums->seconds += part * seconds;
        sums->steps += (double)(reached - step);
        const double time_ms =
            (double)to->numbers[MARK_TIME_MS] - (double)(end - reached) / length * seconds * 1000;
        point->time_ms = (int64_t)fmax((double)point->time_ms, fmin(time_ms, 0x1p53));
        const double scale = health_scale_in(to->numbers[MARK_LOSS_SCALE]);
        if (!isnan(scale) && reached > sums->scale_step) {
            point->loss_scale = scale;
            sums->scale_step = reached;
        }
        sums->own_skips +=
            reached == end ? (int64_t)fmin(rise(from, to, MARK_SKIPPED_STEPS), 0x1p48) : 0;
        if (process->has_scaler && sums->own_skips > point->skipped_steps)
            point->skipped_steps = sums->own_skips;
        step = reached;
    }
}

static void add_process(struct merging merging, const struct process_steps *process,
                        struct buffer *slots) {
    struct step_mark before = {{0}};
    if (slots->size)
        qsort(slots->data, slots->size / sizeof before, sizeof before, compare_marks);
    for (size_t i = 0; i < merging.points.count; i++)
        merging.sums[i].own_skips = 0;
    BUFFER_EACH(const struct step_mark, mark, *slots) {
        if (step_of(mark) <= step_of(&before))
            continue;
        add_stretch(&merging, process, &before, mark);
        before = *mark;
    }
}

static void write_change(struct buffer *out, const struct precision_change *change, int64_t ranks) {
    buffer_printf(out, "precision changed at step %lld, from %s to %s", (long long)change->step,
                  dtype_names[change->from], dtype_names[change->to]);
    if (change->ranks < ranks && change->ranks == 1)
        buffer_printf(out, " on rank %lld", (long long)change->rank);
    else if (change->ranks < ranks)
        buffer_printf(out, " on %lld of %lld ranks", (long long)change->ranks, (long long)ranks);
    const struct label before = label_percent(change->coverage_before),
                       after = label_percent(change->coverage_after);
    if (!isnan(change->coverage_before - change->coverage_after) &&
        strcmp(before.text, after.text) != 0)
        buffer_printf(out, ", and coverage %s from %s to %s",
                      change->coverage_after < change->coverage_before ? "fell" : "rose",
                      before.text, after.text);
}

/* A change's own step lacks what began without gradients in it, so the point after it tells more.
 */
static void describe_change(struct run *run, struct precision_change *change) {
    change->coverage_before = change->coverage_after = NAN;
    int later_points = 0;
    FOR_EACH(point, run->timeline) {
        double *coverage = point->step < change->step ? &change->coverage_before
                           : later_points++ < 2       ? &change->coverage_after
                                                      : NULL;
        if (coverage && !isnan(point->coverage))
            *coverage = point->coverage;
    }
    SCOPED(buffer) text = {0};
    write_change(&text, change, run->facts.ranks);
    change->text = run_keep(run, buffer_text(&text));
    run->failed |= text.failed;
}

void timeline_load(struct db *db, int64_t key, struct run *run) {
    SCOPED(buffer) slots = {0};
    place_points(run, find_changes(db, key, &slots, run));
    const struct merging merging = {run->timeline,
                                    calloc(run->timeline.count + 1, sizeof *merging.sums), 0};
    run->failed |= !merging.sums;
    for (struct process_steps each = process_steps_start(db, key, ALL_STEPS, EVERY_RANK);
         process_steps_next(&each) && merging.sums;) {
        stored_marks_load(db, each.source, &slots);
        add_process(merging, &each, &slots);
    }
    for (size_t i = 0; merging.sums && i < run->timeline.count; i++) {
        const struct point_sums *sums = &merging.sums[i];
        run->timeline.items[i].coverage = sums->low_flops / (sums->low_flops + sums->other_flops);
        run->timeline.items[i].step_seconds = round(sums->seconds / sums->steps * 1e9) / 1e9;
    }
    free(merging.sums);
    FOR_EACH(change, run->changes)
        describe_change(run, change);
}
