#include "client/report/run_list.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/base/display.h"
#include "client/cli/command.h"
#include "common/json/json.h"
#include "common/json/read.h"

void run_list_add_start(struct table *table, const struct run *run) {
    char started[TIMESTAMP_SIZE] = "";
    if (run->facts.started_ms >= 0)
        format_timestamp(started, run->facts.started_ms);
    struct label local_time = label_time(run->facts.started_ms);
    table_add(table, run->facts.id);
    table_add(table, table->format == FORMAT_CSV ? started : local_time.text);
}

void run_list_add_coverage(struct table *table, const struct run *run) {
    char label[sizeof(struct label) + 1];
    snprintf(label, sizeof label, "%s%s", run_coverage_is_estimate(run) ? "~" : "",
             label_percent(run->coverage.covered).text);
    table_add_number(table, run->coverage.covered, label);
}

void run_list_add_cost(struct table *table, const struct run *run) {
    table_add(table, run->facts.is_sampled ? "yes" : "no");
    table_add_amount(table, run->facts.overhead, label_percent);
}

static void add_change(struct table *table, const struct run *run) {
    const struct run_previous *previous = &run->previous;
    struct buffer label = {0};
    buffer_append_text(&label, label_points(previous->delta).text);
    if (previous->basis >= 0 && previous->basis != run->coverage.basis)
        buffer_printf(&label, " by %s", basis_names[previous->basis]);
    table_add_number(table, previous->delta, buffer_text(&label));
    table_add(table, previous->version);
    buffer_free(&label);
}

static void print_runs(const struct run *runs, size_t count, enum format format) {
    bool shows_cost = format == FORMAT_CSV;
    for (size_t i = 0; i < count; i++)
        shows_cost |= runs[i].facts.is_sampled || !isnan(runs[i].facts.overhead);
    /* A program finds a CSV's column by its name, whatever the options. */
    const char *dtype = count ? word_name(dtype_names, runs->coverage.dtype) : NULL;
    char coverage[32] = "coverage";
    if (dtype && format != FORMAT_CSV)
        snprintf(coverage, sizeof coverage, "%s coverage", dtype);
    const struct column columns[] = {{"id", false},       {"started", false},
                                     {"model", false},    {"version", false},
                                     {"name", false},     {"status", false},
                                     {"steps", true},     {coverage, true},
                                     {"basis", false},    {"complete", false},
                                     {"kind", false},     {"change", true},
                                     {"previous", false}, {shows_cost ? "sampled" : NULL, false},
                                     {"overhead", true},  {0}};
    struct table table = {.columns = columns, .format = format};
    for (const struct run *run = runs; run < runs + count; run++) {
        run_list_add_start(&table, run);
        table_add(&table, run->facts.model);
        table_add(&table, run->facts.version);
        table_add(&table, run->facts.name);
        table_add(&table, run_status_names[run->facts.status]);
        table_add_count(&table, run->facts.steps);
        run_list_add_coverage(&table, run);
        table_add(&table, word_name(basis_names, run->coverage.basis));
        table_add(&table, run->facts.is_complete ? "yes" : "no");
        table_add(&table, run_kind_names[run->facts.kind]);
        add_change(&table, run);
        if (shows_cost)
            run_list_add_cost(&table, run);
    }
    table_print(&table);
}

int run_list_print(const cJSON *items, enum format format, struct error *error) {
    struct run *runs = calloc((size_t)cJSON_GetArraySize(items) + 1, sizeof *runs);
    int result = runs ? 0 : fail(error, ENOMEM, "out of memory");
    size_t count = 0;
    for (const cJSON *item = cJSON_GetArrayItem(items, 0); item && !result; item = item->next)
        result = answer_read_run(item, &runs[count++], error);
    if (!result)
        print_runs(runs, count, format);
    while (count)
        run_free(&runs[--count]);
    free(runs);
    return result;
}

static int print_changed(const cJSON *items, const char *verb, enum format format,
                         struct error *error) {
    int count = cJSON_GetArraySize(items);
    char heading[64];
    snprintf(heading, sizeof heading, "%s %d run%s%s", verb, count, count == 1 ? "" : "s",
             count ? ":" : ".");
    print_paragraph(format, heading);
    if (count)
        print_paragraph(format, "");
    return count || format == FORMAT_CSV ? run_list_print(items, format, error) : 0;
}

static void say_replaced(const cJSON *replaced) {
    fflush(stdout);
    JSON_EACH(old, replaced)
        if (cJSON_IsString(old))
            say("its %s was '%s'", old->string, old->valuestring);
    JSON_EACH(old, member(replaced, "tags"))
        if (cJSON_IsString(old))
            say("its tag %s was '%s'", old->string, old->valuestring);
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
        result = print_changed(member(answer.document, "runs"), verb, format, &error);
    if (!result && format != FORMAT_JSON)
        say_replaced(member(answer.document, "replaced"));
    answer_free(&answer);
    cJSON_Delete(request);
    return result ? command_failed(&error) : 0;
}
