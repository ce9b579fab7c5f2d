#include "client/run_list.h"

#include <stdio.h>
#include <string.h>

#include "client/command.h"
#include "client/display.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

void run_list_add_start(struct table *table, const cJSON *item) {
    const cJSON *run = member(item, "run");
    const char *started = text_of(run, "started");
    struct label local_time = label_time(started);
    table_add(table, text_of(run, "id"));
    table_add(table, table->format == FORMAT_CSV ? started : local_time.text);
}

void run_list_add_coverage(struct table *table, const cJSON *item) {
    const cJSON *coverage = member(item, "coverage");
    double share = number_of(coverage, "low_precision");
    char label[sizeof(struct label) + 1];
    snprintf(label, sizeof label, "%s%s", run_coverage_is_estimate(item) ? "~" : "",
             label_percent(share).text);
    table_add_number(table, share, label);
}

void run_list_add_cost(struct table *table, const cJSON *item) {
    double overhead = number_of(member(item, "run"), "overhead");
    table_add(table, run_is_sampled(item) ? "yes" : "no");
    table_add_number(table, overhead, label_percent(overhead).text);
}

static void add_change(struct table *table, const cJSON *item) {
    const cJSON *previous = member(item, "previous");
    const char *basis = text_or(previous, "basis", "");
    double delta = number_of(previous, "delta");
    struct buffer label = {0};
    buffer_append_text(&label, label_points(delta).text);
    if (strcmp(basis, text_or(member(item, "coverage"), "basis", "")) != 0)
        buffer_printf(&label, " by %s", basis);
    table_add_number(table, delta, buffer_text(&label));
    table_add(table, text_of(previous, "version"));
    buffer_free(&label);
}

static bool any_has_cost(const cJSON *items) {
    const cJSON *item;
    cJSON_ArrayForEach(item, items)
        if (run_is_sampled(item) || !isnan(number_of(member(item, "run"), "overhead")))
            return true;
    return false;
}

void run_list_print(const cJSON *items, enum format format) {
    /* A program finds a CSV's column by its name, whatever the options. */
    const char *dtype = text_of(member(cJSON_GetArrayItem(items, 0), "coverage"), "dtype");
    char coverage[32] = "coverage";
    if (dtype && format != FORMAT_CSV)
        snprintf(coverage, sizeof coverage, "%s coverage", dtype);
    bool shows_cost = format == FORMAT_CSV || any_has_cost(items);
    const struct column columns[] = {{"id", false},       {"started", false},
                                     {"model", false},    {"version", false},
                                     {"name", false},     {"status", false},
                                     {"steps", true},     {coverage, true},
                                     {"basis", false},    {"complete", false},
                                     {"kind", false},     {"change", true},
                                     {"previous", false}, {shows_cost ? "sampled" : NULL, false},
                                     {"overhead", true},  {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *item;
    cJSON_ArrayForEach(item, items) {
        const cJSON *run = member(item, "run");
        double steps = number_of(run, "steps");
        run_list_add_start(&table, item);
        table_add(&table, text_of(run, "model"));
        table_add(&table, text_of(run, "version"));
        table_add(&table, text_of(run, "name"));
        table_add(&table, text_of(run, "status"));
        table_add_number(&table, steps, label_count(steps).text);
        run_list_add_coverage(&table, item);
        table_add(&table, text_of(member(item, "coverage"), "basis"));
        table_add(&table, cJSON_IsTrue(member(run, "complete")) ? "yes" : "no");
        table_add(&table, text_of(run, "kind"));
        add_change(&table, item);
        if (shows_cost)
            run_list_add_cost(&table, item);
    }
    table_print(&table);
}

static void print_changed(const cJSON *items, const char *verb, enum format format) {
    int count = cJSON_GetArraySize(items);
    char heading[64];
    snprintf(heading, sizeof heading, "%s %d run%s%s", verb, count, count == 1 ? "" : "s",
             count ? ":" : ".");
    print_paragraph(format, heading);
    if (count)
        print_paragraph(format, "");
    if (count || format == FORMAT_CSV)
        run_list_print(items, format);
}

int run_list_change(enum wire_change_kind kind, cJSON *request, const char *verb,
                    enum format format) {
    struct link link;
    struct answer answer = {0};
    struct error error;
    int result = link_init(&link, &error);
    if (!result)
        result = link_change(&link, kind, request, &answer, &error);
    if (!result && format == FORMAT_JSON)
        puts(answer.json);
    else if (!result)
        print_changed(member(answer.document, "runs"), verb, format);
    answer_free(&answer);
    cJSON_Delete(request);
    return result ? command_failed(&error) : 0;
}
