#include "client/import_report.h"

#include <string.h>

#include "client/display.h"
#include "client/run_file.h"
#include "common/document/read.h"

static void name_files(struct buffer *text, const cJSON *files) {
    const char *first = cJSON_GetStringValue(cJSON_GetArrayItem(files, 0));
    buffer_append_text(text, first ? first : "?");
    if (cJSON_GetArraySize(files) > 1)
        buffer_printf(text, " and %d more", cJSON_GetArraySize(files) - 1);
}

int import_report_print(const cJSON *document, enum format format, struct error *error) {
    if (format == FORMAT_JSON)
        return print_json(document, error);
    static const struct column columns[] = {
        {"files", false}, {"id", false}, {"added", false}, {"differs", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    const cJSON *outcome;
    cJSON_ArrayForEach(outcome, member(document, "imports")) {
        struct buffer files = {0};
        name_files(&files, member(outcome, "files"));
        const char *id = text_or(outcome, "id", "?");
        bool is_added = cJSON_IsTrue(member(outcome, "added"));
        if (format != FORMAT_TABLE) {
            table_add(&table, buffer_text(&files));
            table_add(&table, id);
            table_add(&table, is_added ? "yes" : "no");
            table_add(&table, text_of(outcome, "differs"));
        } else if (is_added) {
            print_styled(format, LINE_PLAIN, "%s: added run %s", buffer_text(&files), id);
        } else {
            print_styled(format, LINE_PLAIN, "%s: run %s was already there, and is unchanged",
                         buffer_text(&files), id);
        }
        buffer_free(&files);
    }
    if (format != FORMAT_TABLE)
        table_print(&table);
    return 0;
}

static void advise_on_difference(const cJSON *outcome) {
    const char *id = text_or(outcome, "id", "?"), *differs = text_or(outcome, "differs", "");
    if (strcmp(differs, "labels") == 0)
        say("run %s keeps the labels that it had; 'ampprof edit %s' changes them", id, id);
    else if (strcmp(differs, "content") == 0)
        say("run %s is stored with other content; to replace it, 'ampprof rm %s' and import again",
            id, id);
}

/* True also if that cannot be told, as there is then nothing to advise. */
static bool includes_latest(struct link *link, const cJSON *outcomes) {
    struct answer latest;
    struct error ignored;
    bool is_included = run_load(link, "latest", NULL, NULL, &latest, &ignored) != 0;
    const char *id = text_or(member(latest.document, "run"), "id", "");
    const cJSON *outcome;
    cJSON_ArrayForEach(outcome, outcomes)
        is_included |= strcmp(text_or(outcome, "id", "?"), id) == 0;
    answer_free(&latest);
    return is_included;
}

void import_report_advise(struct link *link, const cJSON *outcomes) {
    const cJSON *outcome;
    cJSON_ArrayForEach(outcome, outcomes)
        advise_on_difference(outcome);
    const char *id = text_of(cJSON_GetArrayItem(outcomes, 0), "id");
    if (id && !includes_latest(link, outcomes))
        say("'latest' means another run, which started later; use the id: ampprof show %s", id);
}
