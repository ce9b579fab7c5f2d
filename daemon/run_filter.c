#include "daemon/run_filter.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/time_text.h"
#include "daemon/run_select.h"

/* `narrowest` picks the index, so that a page costs the same however long the history is. */
#define FILTERED_RUNS(narrowest)                                                                   \
    "SELECT started_ms, key FROM runs WHERE " narrowest                                            \
    " AND (started_ms, key) < (?3, ?4) AND started_ms >= ?5"                                       \
    " AND (?6 IS NULL OR status = ?6) AND (?7 IS NULL OR kind = ?7)"                               \
    " AND (?8 IS NULL OR framework = ?8)"                                                          \
    " AND (?9 IS NULL OR EXISTS (SELECT 1 FROM run_totals WHERE run = key AND device = ?9))"       \
    " AND (?10 IS NULL OR instr(lower(printf('%s\n%s\n%s\n%s\n%s\n%s', id, model, version, name,"  \
    "  git_commit, git_branch)), lower(?10)) OR EXISTS (SELECT 1 FROM tags WHERE run = runs.key"   \
    "  AND instr(lower(tags.key || '=' || value), lower(?10))))"                                   \
    " ORDER BY started_ms DESC, key DESC"

/* Leaves `span` as it is without the parameter. */
static int parse_time(const struct api_call *call, const char *name, struct time_span *span,
                      struct error *error) {
    const char *text = api_parameter(call, name);
    int64_t age_ms;
    if (!text || time_text_parse(text, span) == 0)
        return 0;
    if (time_text_parse_duration(text, &age_ms))
        return fail(error, EINVAL,
                    "bad %s '%s': use a day such as 2026-01-05, a time such as "
                    "2026-01-05T09:00Z, or an age such as 12h or 30d",
                    name, text);
    span->first_ms = span->last_ms = wall_ms() - age_ms;
    return 0;
}

static int parse_times(const struct api_call *call, struct run_filter *filter,
                       struct error *error) {
    struct time_span since = {.first_ms = INT64_MIN}, until = {.last_ms = INT64_MAX};
    if (parse_time(call, "since", &since, error) || parse_time(call, "until", &until, error))
        return -EINVAL;
    filter->since_ms = since.first_ms;
    filter->until_ms = until.last_ms;
    if (filter->since_ms > filter->until_ms)
        return fail(error, EINVAL, "since '%s' is later than until '%s'",
                    api_parameter(call, "since"), api_parameter(call, "until"));
    return 0;
}

static bool is_among(const char *word, const char *words) {
    return !word || text_in_list(word, strlen(word), words);
}

int run_filter_parse(const struct api_call *call, struct run_filter *filter, struct error *error) {
    *filter = (struct run_filter){
        .model = api_parameter(call, "model"),
        .version = api_parameter(call, "version"),
        .status = api_parameter(call, "status"),
        .kind = api_parameter(call, "kind"),
        .framework = api_parameter(call, "framework"),
        .device = api_parameter(call, "device"),
        .search = api_parameter(call, "q"),
    };
    filter->tag_count = api_parameters(call, "tag", filter->tags);
    if (!is_among(filter->status, "running finished failed killed lost"))
        return fail(error, EINVAL,
                    "unknown status '%s': use running, finished, failed, killed or lost",
                    filter->status);
    if (!is_among(filter->kind, "live static trace"))
        return fail(error, EINVAL, "unknown kind '%s': use live, static or trace", filter->kind);
    for (size_t i = 0; i < filter->tag_count; i++)
        if (strcspn(filter->tags[i], "=") == 0)
            return fail(error, EINVAL, "bad tag '%s': use KEY=VALUE or KEY", filter->tags[i]);
    return parse_times(call, filter, error);
}

int run_filter_check_names(struct db *db, const struct run_filter *filter, struct error *error) {
    if (filter->version)
        return version_check(db, filter->model, filter->version, error);
    return filter->model ? model_check(db, filter->model, error) : 0;
}

sqlite3_stmt *run_filter_start(struct db *db, const struct run_filter *filter, struct place after) {
    const char *sql = FILTERED_RUNS("(?2 IS NULL OR version = ?2)");
    if (filter->model)
        sql = filter->version ? FILTERED_RUNS("model = ?1 AND version = ?2")
                              : FILTERED_RUNS("model = ?1");
    if (filter->until_ms < after.started_ms)
        after = (struct place){filter->until_ms, INT64_MAX};
    return db_query(db, sql, "ttiiittttt", filter->model, filter->version, after.started_ms,
                    after.key, filter->since_ms, filter->status, filter->kind, filter->framework,
                    filter->device, filter->search);
}

static bool has_tags(struct db *db, const struct run_filter *filter, int64_t run) {
    for (size_t i = 0; i < filter->tag_count; i++)
        if (db_run(db, "SELECT 1 FROM tags WHERE run = ? AND ? IN (key, key || '=' || value)", "it",
                   run, filter->tags[i]) < 0)
            return false;
    return true;
}

bool run_filter_next(struct db *db, const struct run_filter *filter, sqlite3_stmt *runs,
                     struct place *run) {
    while (db_next(db, runs)) {
        *run = (struct place){db_integer(runs, 0), db_integer(runs, 1)};
        if (has_tags(db, filter, run->key))
            return true;
    }
    return false;
}
