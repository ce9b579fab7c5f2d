/* Changes a run's labels. */
#include <errno.h>

#include "common/json/read.h"
#include "daemon/change/change.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"

static const struct {
    const char *member, *update;
} labels[] = {
    {"model", "UPDATE runs SET model = ?2 WHERE key = ?1"},
    {"version", "UPDATE runs SET version = ?2 WHERE key = ?1"},
    {"name", "UPDATE runs SET name = ?2 WHERE key = ?1"},
};

static int edit_tags(struct db *db, int64_t run, const cJSON *tags, struct error *error) {
    JSON_EACH(tag, tags) {
        if (cJSON_IsString(tag))
            db_run(db, "INSERT OR REPLACE INTO tags VALUES (?, ?, ?)", "itt", run, tag->string,
                   tag->valuestring);
        else if (db_run(db, "DELETE FROM tags WHERE run = ? AND key = ? RETURNING 1", "it", run,
                        tag->string) < 0)
            return fail(error, ENOENT, "the run has no tag '%s'", tag->string);
    }
    return 0;
}

/* So that an edit that was a slip can be undone. `given` may be NULL. */
static void note_replaced(cJSON *replaced, const cJSON *old, const cJSON *given) {
    const char *was = given && given->string ? text_of(old, given->string) : NULL;
    if (was && !cJSON_Compare(member(old, given->string), given, true))
        json_add_text(replaced, given->string, was);
}

int change_edit(struct db *db, const cJSON *request, cJSON *answer, struct error *error) {
    int64_t run;
    int result = run_select_to_change(db, text_or(request, "run", ""), &run, error);
    if (result)
        return result;
    SCOPED_JSON before = cJSON_CreateObject();
    cJSON *replaced = cJSON_AddObjectToObject(answer, "replaced");
    stored_run_write(db, run, 0, DEFAULT_MEASURE, before);
    const cJSON *old = member(before, "run");
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const cJSON *label = member(request, labels[i].member);
        if (label)
            db_run(db, labels[i].update, "it", run, cJSON_GetStringValue(label));
        note_replaced(replaced, old, label);
    }
    cJSON *replaced_tags = cJSON_AddObjectToObject(replaced, "tags");
    JSON_EACH(tag, member(request, "tags"))
        note_replaced(replaced_tags, member(old, "tags"), tag);
    if (cJSON_IsObject(member(request, "tags")))
        result = edit_tags(db, run, member(request, "tags"), error);
    stored_run_write(db, run, RUN_ITEM, DEFAULT_MEASURE,
                     json_append_object(cJSON_AddArrayToObject(answer, "runs")));
    return result;
}
