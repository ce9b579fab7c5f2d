/* Changes a run's labels. */
#include <errno.h>

#include "common/document/read.h"
#include "daemon/change/change.h"
#include "daemon/run_select.h"
#include "daemon/run_summary.h"

static const struct {
    const char *member, *update;
} labels[] = {
    {"model", "UPDATE runs SET model = ?2 WHERE key = ?1"},
    {"version", "UPDATE runs SET version = ?2 WHERE key = ?1"},
    {"name", "UPDATE runs SET name = ?2 WHERE key = ?1"},
};

static int edit_tags(struct db *db, int64_t run, const cJSON *tags, struct error *error) {
    const cJSON *tag;
    cJSON_ArrayForEach(tag, tags) {
        if (cJSON_IsString(tag))
            db_run(db, "INSERT OR REPLACE INTO tags VALUES (?, ?, ?)", "itt", run, tag->string,
                   tag->valuestring);
        else if (db_run(db, "DELETE FROM tags WHERE run = ? AND key = ? RETURNING 1", "it", run,
                        tag->string) < 0)
            return fail(error, ENOENT, "the run has no tag '%s'", tag->string);
    }
    return 0;
}

int change_edit(const struct api_call *call, const cJSON *request, cJSON *answer,
                struct error *error) {
    int64_t run;
    int result = run_select(call->db, text_or(request, "run", ""), &run, error);
    if (result)
        return result;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (member(request, labels[i].member))
            db_run(call->db, labels[i].update, "it", run, text_of(request, labels[i].member));
    if (cJSON_IsObject(member(request, "tags")))
        result = edit_tags(call->db, run, member(request, "tags"), error);
    run_item_write(call, run, json_append_object(cJSON_AddArrayToObject(answer, "runs")));
    return result;
}
