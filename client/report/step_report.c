#include "client/report/step_report.h"

#include <errno.h>

#include "common/json/json.h"
#include "common/run/step_time.h"

enum { ROWS_WANTED = 20, BAR_WIDTH = 16 };

/* Some points in a row. The means are by steps. */
struct stretch {
    int64_t first, last, skipped;
    double coverage, seconds, loss_scale;
    const struct precision_change *change; /* at its first step */
};

static const struct precision_change *change_at(const struct run *run, int64_t step) {
    FOR_EACH(change, run->changes)
        if (change->step == step)
            return change;
    return NULL;
}

static void add_to_mean(double *mean, double *weight, double value, double steps) {
    if (isnan(value))
        return;
    *weight += steps;
    *mean = isnan(*mean) ? value : *mean + (value - *mean) * steps / *weight;
}

/* Takes points from `*next` on, up to a multiple of `span`. The first step holds the warm-up. */
static struct stretch take_stretch(const struct run *run, size_t *next, int64_t span) {
    const point_list points = run->timeline;
    const int64_t first = *next ? points.items[*next - 1].step + 1 : 1;
    struct stretch stretch = {first, 0, -1, NAN, NAN, NAN, change_at(run, first)};
    double covered_steps = 0, timed_steps = 0;
    do {
        const struct timeline_point *point = &points.items[(*next)++];
        const double steps = (double)point_steps(points, point);
        add_to_mean(&stretch.coverage, &covered_steps, point->coverage, steps);
        add_to_mean(&stretch.seconds, &timed_steps, point->step_seconds, steps);
        if (point->skipped_steps >= 0 &&
            __builtin_add_overflow(stretch.skipped < 0 ? 0 : stretch.skipped, point->skipped_steps,
                                   &stretch.skipped))
            stretch.skipped = INT64_MAX;
        stretch.loss_scale = point->loss_scale;
        stretch.last = point->step;
    } while (*next < points.count && stretch.last > 1 &&
             stretch.last / span == (first - 1) / span && !change_at(run, stretch.last + 1));
    return stretch;
}

static void add_bar(struct table *table, double share) {
    static const char *const eighths[] = {"",       "\u258F", "\u258E", "\u258D",
                                          "\u258C", "\u258B", "\u258A", "\u2589"};
    const int length = (int)lround(fmin(fmax(share, 0), 1) * BAR_WIDTH * 8);
    SCOPED(buffer) bar = {0};
    for (int i = 0; i < length / 8; i++)
        buffer_append_text(&bar, "\u2588");
    buffer_append_text(&bar, eighths[length % 8]);
    table_add(table, buffer_text(&bar));
}

static void draw(const struct run *run, struct run_view view) {
    bool has_scaler = false;
    FOR_EACH(point, run->timeline)
        has_scaler |= point->skipped_steps >= 0 || !isnan(point->loss_scale);
    int64_t span = 1;
    while (view.is_short && run->timeline.items[run->timeline.count - 1].step / span > ROWS_WANTED)
        span *= 2;
    /* The first step would dwarf the others. */
    double longest = 0;
    for (size_t next = 0; next < run->timeline.count;) {
        const struct stretch stretch = take_stretch(run, &next, span);
        longest =
            stretch.last > 1 || run->timeline.count == 1 ? fmax(longest, stretch.seconds) : longest;
    }
    struct column columns[] = {{"steps", true},
                               {"coverage", true},
                               {"", false},
                               {"step time", true},
                               {"", false},
                               {"loss scale", true},
                               {"skipped", true},
                               {0},
                               {0}};
    /* With no scaler, the column of changes takes the place of the scaler's two. */
    columns[has_scaler ? 7 : 5] = (struct column){run->changes.count ? "change" : NULL, false};
    columns[has_scaler ? 8 : 6] = (struct column){0};
    struct table table = {.columns = columns, .format = view.format};
    for (size_t next = 0; next < run->timeline.count;) {
        const struct stretch stretch = take_stretch(run, &next, span);
        struct buffer text = {0};
        if (stretch.first < stretch.last)
            buffer_printf(&text, "%lld-", (long long)stretch.first);
        buffer_printf(&text, "%lld", (long long)stretch.last);
        table_add_buffer(&table, &text);
        table_add_amount(&table, stretch.coverage, label_percent);
        add_bar(&table, stretch.coverage);
        table_add_amount(&table, stretch.seconds * 1e9, label_duration);
        add_bar(&table, stretch.seconds / longest);
        if (has_scaler) {
            table_add(&table, label_decimal(stretch.loss_scale, 3).text);
            table_add_count(&table, stretch.skipped);
        }
        SCOPED(buffer) change = {0};
        if (stretch.change)
            buffer_printf(&change, "%s \u2192 %s", dtype_names[stretch.change->from],
                          dtype_names[stretch.change->to]);
        if (run->changes.count)
            table_add(&table, buffer_text(&change));
    }
    table_print(&table);
}

static void print_csv(const struct run *run) {
    static const struct column columns[] = {{"step", true},
                                            {"time", false},
                                            {"step_seconds", true},
                                            {"coverage", true},
                                            {"loss_scale", true},
                                            {"skipped_steps", true},
                                            {0}};
    struct table table = {columns, FORMAT_CSV, .is_sampled = run->facts.is_sampled};
    FOR_EACH(point, run->timeline) {
        table_add_count(&table, point->step);
        char time[TIMESTAMP_SIZE];
        format_timestamp(time, point->time_ms < 0 ? 0 : point->time_ms);
        table_add(&table, point->time_ms < 0 ? NULL : time);
        table_add_number(&table, point->step_seconds, NULL);
        table_add_number(&table, point->coverage, NULL);
        table_add_number(&table, point->loss_scale, NULL);
        table_add_count(&table, point->skipped_steps);
    }
    table_print(&table);
}

int step_report_print(const struct run *run, struct run_view view, struct error *error) {
    if (!run->timeline.count)
        return fail(error, ENOENT, "%s has no timeline: %s", label_run(run).text,
                    run->facts.kind != RUN_LIVE ? "only a job under 'ampprof run' has one"
                    : run->facts.steps > 0      ? "the ampprof that it ran under kept none"
                                                : "no training step was seen in it");
    if (view.format == FORMAT_CSV) {
        print_csv(run);
        return 0;
    }
    run_report_print_top(run, view);
    print_paragraph(view.format, "");
    draw(run, view);
    return 0;
}
