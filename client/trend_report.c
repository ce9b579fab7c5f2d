#include "client/trend_report.h"

#include <string.h>

#include "client/display.h"
#include "client/run_list.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

/* A smaller spread is not stretched to the full height, or noise would look like a cliff. */
static const double SPREAD_MIN = 0.05;

static double share_of(const cJSON *point) {
    return number_of(member(point, "coverage"), "low_precision");
}

static void print_line(struct buffer *line, enum format format) {
    print_paragraph(format, buffer_text(line));
    buffer_free(line);
}

static void append_dtypes(struct buffer *out, const cJSON *dtypes) {
    const cJSON *dtype;
    cJSON_ArrayForEach(dtype, dtypes)
        buffer_printf(out, "%s%s", dtype->valuestring, dtype->next ? "+" : "");
}

static void append_change(struct buffer *out, const cJSON *change) {
    buffer_printf(out, "%s ", text_or(change, "op", "?"));
    append_dtypes(out, member(change, "from"));
    buffer_append_text(out, " -> ");
    append_dtypes(out, member(change, "to"));
}

static void print_title(const cJSON *trend, const char *dtype, enum format format) {
    struct buffer line = {0};
    int count = cJSON_GetArraySize(member(trend, "points"));
    bool by_version = text_is(trend, "by", "version");
    if (text_of(trend, "op"))
        buffer_printf(&line, "%s in ", text_of(trend, "op"));
    buffer_printf(&line, "%s: %s coverage", text_or(trend, "model", "?"),
                  dtype ? dtype : "low-precision");
    if (text_of(trend, "basis"))
        buffer_printf(&line, " by %s", label_basis(text_of(trend, "basis")).text);
    buffer_printf(&line, ", %s%d %s%s", text_of(trend, "next") ? "the last " : "", count,
                  by_version ? "version" : "run", count == 1 ? "" : "s");
    print_line(&line, format);
}

static void print_sparkline(const cJSON *points, enum format format) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t tallest = COUNT_OF(bars) - 1;
    double low = NAN, high = NAN, last = NAN;
    const cJSON *point;
    cJSON_ArrayForEach(point, points) {
        last = isnan(share_of(point)) ? last : share_of(point);
        low = fmin(low, last);
        high = fmax(high, last);
    }
    if (isnan(last)) {
        print_paragraph(format, "None of them has data to measure.");
        return;
    }
    /* A flat line is drawn at the height of its share. */
    double spread = fmax(high - low, SPREAD_MIN), bottom = low - (spread - (high - low)) * low;
    struct buffer line = {0};
    cJSON_ArrayForEach(point, points) {
        double height = (share_of(point) - bottom) / spread;
        buffer_append_text(&line, isnan(height) ? "·" : bars[lround(height * (double)tallest)]);
    }
    buffer_printf(&line, "  last %s, lowest %s, highest %s", label_percent(last).text,
                  label_percent(low).text, label_percent(high).text);
    print_line(&line, format);
}

static void print_first_change(const cJSON *trend, enum format format) {
    const cJSON *change = member(trend, "first_change");
    struct buffer line = {0};
    if (text_of(change, "run")) {
        buffer_printf(&line,
                      "First change of dtype%s: ", text_of(trend, "next") ? " among these" : "");
        append_change(&line, change);
        buffer_printf(&line, ", in run %s", text_of(change, "run"));
        if (text_of(change, "version"))
            buffer_printf(&line, " (version %s)", text_of(change, "version"));
    } else {
        buffer_append_text(&line, "No change of dtype among these.");
    }
    print_line(&line, format);
}

static void begin_note(struct buffer *notes) {
    buffer_append_text(notes, notes->size ? "; " : "");
}

static void append_notes(struct buffer *notes, const cJSON *point) {
    const cJSON *run = member(point, "run"), *upgrade = member(point, "upgrade");
    if (strcmp(text_or(run, "kind", "live"), "live") != 0)
        buffer_append_text(notes, text_of(run, "kind"));
    if (!cJSON_IsTrue(member(run, "complete"))) {
        begin_note(notes);
        buffer_append_text(notes, "incomplete");
    }
    if (run_is_sampled(point)) {
        begin_note(notes);
        buffer_append_text(notes, "sampled");
    }
    if (text_of(upgrade, "to")) {
        begin_note(notes);
        buffer_printf(notes, "%s -> %s", text_or(upgrade, "from", "?"), text_of(upgrade, "to"));
    }
    double changed = number_of(point, "changed_ops");
    if (changed > 0) {
        begin_note(notes);
        append_change(notes, cJSON_GetArrayItem(member(point, "changes"), 0));
    }
    if (changed > 1)
        buffer_printf(notes, " and %.0f more", changed - 1);
}

/* The shares on the basis. An op that has none, such as an integer one, still has its dtypes. */
static void append_mix(struct buffer *out, const cJSON *point) {
    const cJSON *coverage = member(point, "coverage"), *share;
    const cJSON *shares = member(coverage, text_or(coverage, "basis", ""));
    cJSON_ArrayForEach(share, shares)
        buffer_printf(out, "%s %s%s", share->string,
                      label_percent(number_of(shares, share->string)).text,
                      share->next ? ", " : "");
    if (!out->size)
        append_dtypes(out, member(point, "dtypes"));
}

static void add_text(struct table *table, const cJSON *point,
                     void append(struct buffer *, const cJSON *)) {
    struct buffer text = {0};
    append(&text, point);
    table_add_buffer(table, &text);
}

static void print_points(const cJSON *points, enum format format) {
    bool is_csv = format == FORMAT_CSV;
    const struct column columns[] = {{"id", false},      {"started", false},
                                     {"version", false}, {"status", false},
                                     {"coverage", true}, {"change", true},
                                     {"basis", false},   {"dtypes", false},
                                     {"notes", false},   {is_csv ? "sampled" : NULL, false},
                                     {"overhead", true}, {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *point;
    cJSON_ArrayForEach(point, points) {
        double delta = number_of(point, "delta");
        run_list_add_start(&table, point);
        table_add(&table, text_of(member(point, "run"), "version"));
        table_add(&table, text_of(member(point, "run"), "status"));
        run_list_add_coverage(&table, point);
        table_add_number(&table, delta, label_points(delta).text);
        table_add(&table, text_of(member(point, "coverage"), "basis"));
        add_text(&table, point, append_mix);
        add_text(&table, point, append_notes);
        if (is_csv)
            run_list_add_cost(&table, point);
    }
    table_print(&table);
}

void trend_report_print(const cJSON *trend, const char *dtype, enum format format) {
    const cJSON *points = member(trend, "points");
    if (!cJSON_GetArraySize(points) && format != FORMAT_CSV) {
        print_paragraph(format, "No run matches.");
        return;
    }
    print_title(trend, dtype, format);
    print_sparkline(points, format);
    print_first_change(trend, format);
    print_paragraph(format, "");
    print_points(points, format);
}
