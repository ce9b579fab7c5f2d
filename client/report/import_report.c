#include "client/report/import_report.h"

#include "client/base/display.h"
#include "client/files/run_file.h"
#include "common/json/read.h"

static void name_files(struct buffer *text, const cJSON *files) {
    const char *first = cJSON_GetStringValue(cJSON_GetArrayItem(files, 0));
    buffer_append_text(text, or_else(first, "?"));
    if (cJSON_GetArraySize(files) > 1)
        buffer_printf(text, " and %d more", cJSON_GetArraySize(files) - 1);
}

static void add_row(struct table *table, const cJSON *outcome, const char *files) {
    table_add(table, files);
    table_add(table, text_of(outcome, "id"));
    table_add_json(table, member(outcome, "added"));
    table_add(table, text_of(outcome, "differs"));
}

int import_report_print(const cJSON *document, enum format format, struct error *error) {
    if (format == FORMAT_JSON)
        return print_json(document, error);
    static const struct column columns[] = {
        {"files", false}, {"id", false}, {"added", false}, {"differs", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    JSON_EACH(outcome, member(document, "imports")) {
        SCOPED(buffer) files = {0};
        name_files(&files, member(outcome, "files"));
        const char *id = text_or(outcome, "id", "?");
        if (format == FORMAT_CSV) {
            JSON_EACH(file, member(outcome, "files"))
                add_row(&table, outcome, file->valuestring);
        } else if (format != FORMAT_TABLE) {
            add_row(&table, outcome, buffer_text(&files));
        } else if (cJSON_IsTrue(member(outcome, "added"))) {
            print_styled(format, LINE_PLAIN, "%s: added run %s", buffer_text(&files), id);
        } else {
            print_styled(format, LINE_PLAIN, "%s: run %s was already there, and is unchanged",
                         buffer_text(&files), id);
        }
    }
    if (format != FORMAT_TABLE)
        table_print(&table);
    return 0;
}

static void advise_on_difference(const cJSON *outcome) {
    const char *id = text_or(outcome, "id", "?");
    if (text_is(outcome, "differs", "labels"))
        say("run %s keeps the labels that it had; 'ampprof edit %s' changes them", id, id);
    else if (text_is(outcome, "differs", "content"))
        say("run %s is stored with other content; to replace it, 'ampprof rm %s' and import again",
            id, id);
}

/* True also if that cannot be told, as there is then nothing to advise. */
static bool includes_latest(struct link *link, const cJSON *outcomes) {
    SCOPED(run) latest = {0};
    bool is_included = run_load(link, "latest", RUN_SUMMARY, DEFAULT_MEASURE, &latest, NULL) != 0;
    const char *id = or_else(latest.facts.id, "");
    JSON_EACH(outcome, outcomes)
        is_included |= text_is(outcome, "id", id);
    return is_included;
}

void import_report_advise(struct link *link, const cJSON *outcomes) {
    JSON_EACH(outcome, outcomes)
        advise_on_difference(outcome);
    const char *id = text_of(cJSON_GetArrayItem(outcomes, 0), "id");
    if (id && !includes_latest(link, outcomes))
        say("'latest' means another run, which started later; use the id: ampprof show %s", id);
}
