/* Removes runs, by name or by age. The schema's cascades and triggers do most of it. */
#include <errno.h>

#include "common/base/clock.h"
#include "common/json/read.h"
#include "daemon/change/change.h"
#include "daemon/db/series.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"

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

static bool is_chosen(const struct buffer *chosen, int64_t run) {
    BUFFER_EACH(const int64_t, other, *chosen)
        if (*other == run)
            return true;
    return false;
}

static int remove_chosen(struct db *db, const struct buffer *chosen, bool dry_run, cJSON *answer,
                         struct error *error) {
    if (chosen->failed)
        return fail(error, ENOMEM, "out of memory");
    cJSON *items = cJSON_AddArrayToObject(answer, "runs");
    BUFFER_EACH(const int64_t, run, *chosen)
        stored_run_write(db, *run, RUN_ITEM, DEFAULT_MEASURE, json_append_object(items));
    json_add_flag(answer, "removed", !dry_run);
    if (dry_run || !chosen->size)
        return 0;
    BUFFER_EACH(const int64_t, run, *chosen)
        db_run(db, "DELETE FROM runs WHERE key = ?", "i", *run);
    change_free_space(db);
    return 0;
}

/* All are found before any goes, because a removal changes what "latest" means. */
int change_remove(struct db *db, const cJSON *request, cJSON *answer, struct error *error) {
    SCOPED(buffer) chosen = {0};
    JSON_EACH(selector, member(request, "runs")) {
        int64_t run;
        int result = run_select_to_change(db, cJSON_IsString(selector) ? selector->valuestring : "",
                                          &run, error);
        if (result)
            return result;
        if (!is_chosen(&chosen, run))
            buffer_append(&chosen, &run, sizeof run);
    }
    return remove_chosen(db, &chosen, false, answer, error);
}

int change_prune(struct db *db, const cJSON *request, cJSON *answer, struct error *error) {
    const char *model = text_of(request, "model");
    int result = model ? model_check(db, model, error) : 0;
    if (result)
        return result;
    /* The command's host may have a wrong clock. */
    int64_t before_ms = json_count(request, "before_ms"), age_ms = json_count(request, "age_ms");
    if (before_ms > wall_ms() - age_ms)
        before_ms = wall_ms() - age_ms;
    sqlite3_stmt *old =
        db_query(db,
                 "SELECT key FROM runs WHERE " RUN_HAS_ENDED " AND ended_ms < ?1"
                 " AND (?2 IS NULL OR model = ?2) ORDER BY started_ms DESC, key DESC",
                 "it", before_ms, model);
    SCOPED(buffer) chosen = {0};
    while (db_next(db, old))
        buffer_append(&chosen, &(int64_t){db_integer(old, 0)}, sizeof(int64_t));
    return remove_chosen(db, &chosen, cJSON_IsTrue(member(request, "dry_run")), answer, error);
}
