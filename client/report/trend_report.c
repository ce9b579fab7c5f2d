#include "client/report/trend_report.h"

#include <errno.h>

#include "client/report/run_list.h"
#include "common/json/read.h"
#include "common/json/run_json.h"
#include "common/run/trend_point.h"

/* A smaller spread is not stretched to the full height, or noise would look like a cliff. */
static const double SPREAD_MIN = 0.05;

struct point {
    struct run run;
    struct trend_point told;
};

struct report {
    LIST(struct point) points;
    const char *model, *part; /* the op or the modules that are measured, or NULL */
    const char *reason, *dtype;
    int basis;
    bool by_version, is_cut;
    enum format format;
};

static void print_title(const struct report *report) {
    SCOPED(buffer) line = {0};
    if (report->part)
        buffer_printf(&line, "%s in ", report->part);
    if (report->reason)
        buffer_printf(&line, "%s: the share of %s", report->model, report->reason);
    else
        buffer_printf(&line, "%s: %s coverage", report->model,
                      or_else(report->dtype, "low-precision"));
    if (report->basis >= 0)
        buffer_printf(&line, " by %s", label_basis(report->basis));
    buffer_printf(&line, ", %s%zu %s%s", report->is_cut ? "the last " : "", report->points.count,
                  report->by_version ? "version" : "run", report->points.count == 1 ? "" : "s");
    print_and_clear(report->format, &line);
}

static void print_sparkline(const struct report *report) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t tallest = COUNT_OF(bars) - 1;
    double low = NAN, high = NAN, last = NAN;
    FOR_EACH(point, report->points) {
        last = isnan(point->told.share) ? last : point->told.share;
        low = fmin(low, last);
        high = fmax(high, last);
    }
    if (isnan(last)) {
        print_paragraph(report->format, "None of them has data to measure.");
        return;
    }
    /* A flat line is drawn at the height of its share. */
    double spread = fmax(high - low, SPREAD_MIN), bottom = low - (spread - (high - low)) * low;
    SCOPED(buffer) line = {0};
    FOR_EACH(point, report->points) {
        double height = (point->told.share - bottom) / spread;
        buffer_append_text(&line, isnan(height) ? "·" : bars[lround(height * (double)tallest)]);
    }
    buffer_printf(&line, "  last %s, lowest %s, highest %s", label_percent(last).text,
                  label_percent(low).text, label_percent(high).text);
    print_and_clear(report->format, &line);
}

/* An older daemon does not word its changes. */
static const char *words_of(const struct dtype_change *change) {
    return or_else(change->text, change->op);
}

static void print_change(const struct report *report, const char *title,
                         const struct point *point) {
    const struct run_facts *facts = &point->run.facts;
    SCOPED(buffer) line = {0};
    buffer_printf(&line, "%s: %s, in run %s", title, words_of(point->told.changes.items),
                  facts->id);
    if (facts->version)
        buffer_printf(&line, " (version %s)", facts->version);
    print_and_clear(report->format, &line);
}

static void print_changes(const struct report *report) {
    const struct point *first = NULL, *last = NULL;
    FOR_EACH(point, report->points) {
        last = point->told.changes.count ? point : last;
        first = first ? first : last;
    }
    if (!first)
        print_paragraph(report->format, "No change of dtype among these.");
    else
        print_change(report,
                     report->is_cut ? "First change of dtype among these" : "First change of dtype",
                     first);
    if (last != first)
        print_change(report, "Latest change of dtype", last);
}

static void add_note(struct buffer *notes, const char *note) {
    buffer_printf(notes, "%s%s", notes->size ? "; " : "", note);
}

static void append_notes(struct buffer *notes, const struct report *report,
                         const struct point *point) {
    const struct run_facts *facts = &point->run.facts;
    const struct trend_point *told = &point->told;
    FOR_EACH(reason, told->numerics)
        buffer_printf(notes, "%s%s", notes->size ? ", " : "unhealthy: ", *reason);
    if (facts->kind != RUN_LIVE)
        add_note(notes, run_kind_names[facts->kind]);
    if (!facts->is_complete)
        add_note(notes, "incomplete");
    if (facts->is_sampled)
        add_note(notes, "sampled");
    if (told->upgrade.is_known) {
        add_note(notes, told->upgrade.from);
        buffer_printf(notes, " -> %s", told->upgrade.to);
    }
    size_t listed = report->format == FORMAT_CSV ? told->changes.count : told->changes.count > 0;
    for (size_t i = 0; i < listed; i++)
        add_note(notes, words_of(&told->changes.items[i]));
    int64_t unlisted = told->change_count - (int64_t)listed;
    if (unlisted > 0)
        buffer_printf(notes, "; %lld more change%s", (long long)unlisted, unlisted > 1 ? "s" : "");
}

/* The shares on the basis. An op that has none, such as an integer one, still has its dtypes. */
static void append_mix(struct buffer *out, const struct point *point, enum format format) {
    const struct coverage_shares *coverage = &point->run.coverage;
    for (int dtype = 0; coverage->basis >= 0 && dtype < DTYPE_COUNT; dtype++) {
        double share = coverage->of[coverage->basis][dtype];
        if (share > 0)
            buffer_printf(out, "%s%s %s", out->size ? ", " : "", dtype_names[dtype],
                          table_share_labeler(format)(share).text);
    }
    if (out->size)
        return;
    FOR_EACH(dtype, point->told.dtypes)
        buffer_printf(out, "%s%s", out->size ? "+" : "", *dtype);
}

static void add_point(struct table *table, const struct report *report, const struct point *point) {
    const struct run *run = &point->run;
    struct buffer text = {0};
    run_list_add_start(table, run);
    table_add(table, run->facts.version);
    table_add(table, run_status_names[run->facts.status]);
    if (report->reason)
        table_add_amount(table, point->told.share, label_percent);
    else
        run_list_add_coverage(table, run);
    table_add_amount(table, point->told.delta, label_points);
    table_add(table, word_name(basis_names,
                               (word_index)(report->reason ? report->basis : run->coverage.basis)));
    append_mix(&text, point, table->format);
    table_add_buffer(table, &text);
    append_notes(&text, report, point);
    table_add_buffer(table, &text);
    if (table->format == FORMAT_CSV)
        run_list_add_cost(table, run);
}

static void print_points(const struct report *report) {
    bool is_csv = report->format == FORMAT_CSV;
    const struct column columns[] = {{"id", false},
                                     {"started", false},
                                     {"version", false},
                                     {"status", false},
                                     {report->reason ? "share" : "coverage", true},
                                     {"change", true},
                                     {"basis", false},
                                     {"dtypes", false},
                                     {"notes", false},
                                     {is_csv ? "sampled" : NULL, false},
                                     {"overhead", true},
                                     {0}};
    struct table table = {.columns = columns, .format = report->format};
    FOR_EACH(point, report->points)
        add_point(&table, report, point);
    table_print(&table);
}

static int read_points(const cJSON *points, struct report *report, struct error *error) {
    report->points.items = calloc((size_t)cJSON_GetArraySize(points) + 1, sizeof(struct point));
    int result = report->points.items ? 0 : fail(error, ENOMEM, "out of memory");
    for (const cJSON *item = cJSON_GetArrayItem(points, 0); item && !result; item = item->next) {
        struct point *point = &report->points.items[report->points.count++];
        fields_clear(&trend_point_type, &point->told);
        result = answer_read_run(item, &point->run, error);
        if (!result)
            result =
                run_json_read_fields(&point->run, &trend_point_type, item, &point->told, error);
        if (!report->reason)
            point->told.share = point->run.coverage.covered;
    }
    return result;
}

int trend_report_print(const cJSON *trend, const char *dtype, enum format format,
                       struct error *error) {
    struct report report = {
        .model = text_or(trend, "model", "?"),
        .part = text_or(trend, "op", text_of(trend, "module")),
        .reason = text_of(trend, "reason"),
        .dtype = dtype,
        .basis = vocabulary_find(basis_names, FINDING_BASIS_COUNT, text_of(trend, "basis")),
        .by_version = text_is(trend, "by", "version"),
        .is_cut = text_of(trend, "next"),
        .format = format,
    };
    int result = read_points(member(trend, "points"), &report, error);
    if (!result && !report.points.count && format != FORMAT_CSV) {
        print_paragraph(format, "No run matches.");
    } else if (!result) {
        print_title(&report);
        print_sparkline(&report);
        print_changes(&report);
        print_paragraph(format, "");
        print_points(&report);
    }
    FOR_EACH(point, report.points) {
        fields_free(&trend_point_type, &point->told);
        run_free(&point->run);
    }
    free(report.points.items);
    return result;
}
