#include "daemon/query/run_timeline.h"

#include <string.h>
#include <sys/param.h>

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

/* Keeps the earliest, in order. */
static void add_change(struct run *run, int64_t step, union mark_dtypes dtypes, int64_t rank) {
    FOR_EACH(known, run->changes) {
        if (known->step == step) {
            known->ranks++;
            return;
        }
    }
    struct precision_change change = {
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
        stored_marks_load_landmarks(db, each.source, slots);
        BUFFER_EACH(const struct step_mark, mark, *slots) {
            union mark_dtypes dtypes = dtypes_of(mark);
            if (step_of(mark) == 1 && each.before && each.before - ended_at <= 1 && ended_in &&
                dtypes.main) {
                dtypes.from = (uint8_t)ended_in;
                dtypes.to = dtypes.main;
            }
            if (dtypes.from != dtypes.to && dtypes.from < DTYPE_COUNT && dtypes.to < DTYPE_COUNT)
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
    double low_flops, other_flops, elapsed_us, steps;
    int64_t own_skips;  /* of the process in hand */
    int64_t scale_step; /* at which the point's scale was read */
};

struct merging {
    point_list points;
    struct point_sums *sums;
    size_t at;                  /* the first point that the process in hand has not passed */
    uint16_t order[MARK_SLOTS]; /* of its slots, by step */
};

static double rise(const struct step_mark *from, const struct step_mark *to,
                   enum mark_number number) {
    const uint64_t a = from->numbers[number], b = to->numbers[number];
    const bool is_flops = number == MARK_LOW_FLOPS || number == MARK_OTHER_FLOPS;
    return b <= a ? 0 : is_flops ? mark_flops_in(b) - mark_flops_in(a) : (double)(b - a);
}

/* Adds the steps between two marks, which are taken to be alike. Marks lie on points unless a
 * restart moved them. */
static void add_stretch(struct merging *merging, const struct process_steps *process,
                        const struct step_mark *from, const struct step_mark *to) {
    const int64_t end = process->before + step_of(to), length = step_of(to) - step_of(from);
    const double elapsed_us = rise(from, to, MARK_ELAPSED_US);
    for (int64_t step = end - length; step < end;) {
        while (merging->at < merging->points.count &&
               merging->points.items[merging->at].step <= step)
            merging->at++;
        if (merging->at == merging->points.count)
            return;
        struct timeline_point *point = &merging->points.items[merging->at];
        struct point_sums *sums = &merging->sums[merging->at];
        const int64_t reached = MIN(point->step, end);
        const double part = (double)(reached - step) / (double)length;
        sums->low_flops += part * rise(from, to, MARK_LOW_FLOPS);
        sums->other_flops += part * rise(from, to, MARK_OTHER_FLOPS);
        sums->elapsed_us += part * elapsed_us;
        sums->steps += (double)(reached - step);
        int64_t time_ms = (int64_t)to->numbers[MARK_TIME_MS];
        if (reached < end)
            time_ms -= (int64_t)ceil((double)(end - reached) / (double)length * elapsed_us / 1000);
        point->time_ms = MAX(point->time_ms, time_ms);
        if (reached > sums->scale_step && !isnan(health_scale_in(to->numbers[MARK_LOSS_SCALE]))) {
            point->loss_scale = health_scale_in(to->numbers[MARK_LOSS_SCALE]);
            sums->scale_step = reached;
        }
        if (process->has_scaler) {
            const double skips = reached == end ? rise(from, to, MARK_SKIPPED_STEPS) : 0;
            sums->own_skips += (int64_t)MIN(skips, 0x1p48);
            point->skipped_steps = MAX(point->skipped_steps, sums->own_skips);
        }
        step = reached;
    }
}

/* Ranks fill their slots alike, so it starts from the order of the process before and has little
 * to move. */
static void sort_slots(uint16_t order[MARK_SLOTS], const struct buffer *slots) {
    int64_t steps[MARK_SLOTS] = {0}, *step = steps;
    BUFFER_EACH(const struct step_mark, mark, *slots)
        *step++ = step_of(mark);
    for (size_t i = 1; i < MARK_SLOTS; i++) {
        const uint16_t slot = order[i];
        size_t place = i;
        for (; place && steps[order[place - 1]] > steps[slot]; place--)
            order[place] = order[place - 1];
        order[place] = slot;
    }
}

static void add_process(struct merging *merging, const struct process_steps *process,
                        const struct buffer *slots) {
    const struct step_mark *marks = (const void *)slots->data, *before = &(struct step_mark){{0}};
    sort_slots(merging->order, slots);
    merging->at = 0;
    for (size_t i = 0; i < merging->points.count; i++)
        merging->sums[i].own_skips = 0;
    for (size_t i = 0; i < MARK_SLOTS; i++) {
        const size_t slot = merging->order[i];
        if (slot >= slots->size / sizeof *marks || step_of(&marks[slot]) <= step_of(before))
            continue;
        add_stretch(merging, process, before, &marks[slot]);
        before = &marks[slot];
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
    change->text = run_keep_buffer(run, &text);
}

void timeline_load(struct db *db, int64_t key, struct run *run) {
    SCOPED(buffer) slots = {0};
    place_points(run, find_changes(db, key, &slots, run));
    struct merging merging = {run->timeline,
                              .sums = calloc(run->timeline.count + 1, sizeof *merging.sums)};
    for (size_t slot = 0; slot < MARK_SLOTS; slot++)
        merging.order[slot] = (uint16_t)slot;
    run->failed |= !merging.sums;
    for (struct process_steps each = process_steps_start(db, key, ALL_STEPS, EVERY_RANK);
         process_steps_next(&each) && merging.sums;) {
        stored_marks_load(db, each.source, &slots);
        add_process(&merging, &each, &slots);
    }
    for (size_t i = 0; merging.sums && i < run->timeline.count; i++) {
        const struct point_sums *sums = &merging.sums[i];
        run->timeline.items[i].coverage = sums->low_flops / (sums->low_flops + sums->other_flops);
        run->timeline.items[i].step_seconds = round(sums->elapsed_us / sums->steps * 1000) / 1e9;
    }
    free(merging.sums);
    FOR_EACH(change, run->changes)
        describe_change(run, change);
}
