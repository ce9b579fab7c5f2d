/* Removes runs, by name or by age. The schema's cascades and triggers do most of it. */
#include <errno.h>

#include "common/document/read.h"
#include "daemon/change/change.h"
#include "daemon/run_select.h"
#include "daemon/run_summary.h"
#include "daemon/series.h"

static void free_space(struct db *db) {
    series_delete_unused(db);
    sqlite3_stmt *vacuum = db_query(db, "PRAGMA incremental_vacuum", "");
    while (db_next(db, vacuum))
        continue;
}

/* `chosen` holds int64_t keys, maybe one twice. */
static int remove_chosen(const struct api_call *call, const struct buffer *chosen, bool dry_run,
                         cJSON *answer, struct error *error) {
    if (chosen->failed)
        return fail(error, ENOMEM, "out of memory");
    const int64_t *runs = (const int64_t *)chosen->data;
    cJSON *items = cJSON_AddArrayToObject(answer, "runs");
    for (size_t i = 0; i < chosen->size / sizeof *runs; i++) {
        if (db_run(call->db, "SELECT 1 FROM runs WHERE key = ?", "i", runs[i]) < 0)
            continue;
        run_summary_write(call, runs[i], json_append_object(items));
        if (!dry_run)
            db_run(call->db, "DELETE FROM runs WHERE key = ?", "i", runs[i]);
    }
    json_add_flag(answer, "removed", !dry_run);
    if (chosen->size && !dry_run)
        free_space(call->db);
    return 0;
}

/* All are found before any goes, because a removal changes what "latest" means. */
int change_remove(const struct api_call *call, const cJSON *request, cJSON *answer,
                  struct error *error) {
    struct buffer chosen = {0};
    int result = 0;
    const cJSON *selector;
    cJSON_ArrayForEach(selector, member(request, "runs")) {
        int64_t run;
        result = run_select(call->db, cJSON_IsString(selector) ? selector->valuestring : "", &run,
                            error);
        if (result)
            break;
        buffer_append(&chosen, &run, sizeof run);
    }
    if (!result)
        result = remove_chosen(call, &chosen, false, answer, error);
    buffer_free(&chosen);
    return result;
}

int change_prune(const struct api_call *call, const cJSON *request, cJSON *answer,
                 struct error *error) {
    const char *model = text_of(request, "model");
    int result = model ? model_check(call->db, model, error) : 0;
    if (result)
        return result;
    /* Age counts from the end, so that a month of training is not old on the day it finishes. */
    sqlite3_stmt *old = db_query(
        call->db,
        "SELECT key FROM runs WHERE status != 'running' AND coalesce(ended_ms, started_ms) < ?1"
        " AND (?2 IS NULL OR model = ?2) ORDER BY started_ms DESC, key DESC",
        "it", json_count(request, "before_ms"), model);
    struct buffer chosen = {0};
    while (db_next(call->db, old))
        buffer_append(&chosen, &(int64_t){db_integer(old, 0)}, sizeof(int64_t));
    result = remove_chosen(call, &chosen, cJSON_IsTrue(member(request, "dry_run")), answer, error);
    buffer_free(&chosen);
    return result;
}
