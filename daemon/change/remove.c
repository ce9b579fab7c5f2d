/* Removes runs, by name or by age. The schema's cascades and triggers do most of it. */
#include <errno.h>

#include "common/clock.h"
#include "common/document/read.h"
#include "daemon/change/change.h"
#include "daemon/run_select.h"
#include "daemon/run_summary.h"
#include "daemon/series.h"

/* Far longer than a removed run's job goes on, or its journals wait. */
static const int64_t REMOVED_IDS_KEPT_MS = INT64_C(365) * 24 * 3600 * 1000;

void change_free_space(struct db *db) {
    db_run(db, "DELETE FROM removed_runs WHERE ignored_until_ms < ?", "i",
           wall_ms() - REMOVED_IDS_KEPT_MS);
    series_delete_unused(db);
    sqlite3_stmt *vacuum = db_query(db, "PRAGMA incremental_vacuum", "");
    while (db_next(db, vacuum))
        continue;
}

static void choose(struct buffer *chosen, int64_t run) {
    buffer_append(chosen, &run, sizeof run);
}

static bool is_chosen(const struct buffer *chosen, int64_t run) {
    const int64_t *runs = (const int64_t *)chosen->data;
    for (size_t i = 0; i < chosen->size / sizeof run; i++)
        if (runs[i] == run)
            return true;
    return false;
}

static int remove_chosen(const struct api_call *call, const struct buffer *chosen, bool dry_run,
                         cJSON *answer, struct error *error) {
    if (chosen->failed)
        return fail(error, ENOMEM, "out of memory");
    const int64_t *runs = (const int64_t *)chosen->data;
    size_t count = chosen->size / sizeof *runs;
    cJSON *items = cJSON_AddArrayToObject(answer, "runs");
    for (size_t i = 0; i < count; i++)
        run_item_write(call, runs[i], json_append_object(items));
    for (size_t i = 0; !dry_run && i < count; i++)
        db_run(call->db, "DELETE FROM runs WHERE key = ?", "i", runs[i]);
    json_add_flag(answer, "removed", !dry_run);
    if (count && !dry_run)
        change_free_space(call->db);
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
        if (!is_chosen(&chosen, run))
            choose(&chosen, run);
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
    sqlite3_stmt *old =
        db_query(call->db,
                 "SELECT key FROM runs WHERE " RUN_HAS_ENDED " AND " RUN_AGE_FROM " < ?1"
                 " AND (?2 IS NULL OR model = ?2) ORDER BY started_ms DESC, key DESC",
                 "it", json_count(request, "before_ms"), model);
    struct buffer chosen = {0};
    while (db_next(call->db, old))
        choose(&chosen, db_integer(old, 0));
    result = remove_chosen(call, &chosen, cJSON_IsTrue(member(request, "dry_run")), answer, error);
    buffer_free(&chosen);
    return result;
}
