#include "daemon/query/run_filter.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/user_spelling.h"
#include "common/env/time_text.h"
#include "common/model/frameworks.h"
#include "common/run/run.h"
#include "daemon/query/run_select.h"
#include "daemon/query/stored_run.h"

/* So that a long row of crashes costs no more than a short one. */
enum { RERUNS_MAX = 32 };

/* `narrowest` picks the index, so that a page costs the same however long the history is. */
#define FILTERED_RUNS(narrowest)                                                                   \
    "SELECT started_ms, key FROM runs WHERE " narrowest                                            \
    " AND (started_ms, key) < (?3, ?4) AND started_ms >= ?5"                                       \
    " AND (?6 IS NULL OR status = ?6) AND (?7 IS NULL OR kind = ?7)"                               \
    " AND (?8 IS NULL OR framework = ?8 COLLATE NOCASE)"                                           \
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
    struct error advice;
    if (time_text_parse_age(text, AGE_HARMLESS, &age_ms, &advice))
        return fail(error, EINVAL,
                    "bad %s '%s': use a day such as 2026-01-05, a time such as "
                    "2026-01-05T09:00Z, or an age; for that, %s",
                    name, text, advice.text);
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

/* An imported run may name a framework that ampprof does not know. */
static int parse_framework(const struct api_call *call, struct run_filter *filter,
                           struct error *error) {
    const char *typed = api_parameter(call, "framework");
    int id = framework_find(typed);
    filter->framework = id < 0 ? typed : frameworks[id].name;
    if (id < 0 && typed &&
        db_run(call->db, "SELECT 1 FROM runs WHERE lower(framework) = lower(?)", "t", typed) < 0)
        return fail(error, EINVAL, "unknown framework '%s': use %s", typed,
                    framework_choices().text);
    return 0;
}

/* Plug-ins name their own devices, so the names are those that are stored. An exact one wins. */
static void parse_device(const struct api_call *call, struct run_filter *filter) {
    struct db *db = call->db;
    const char *typed = filter->device = api_parameter(call, "device");
    if (!typed)
        return;
    sqlite3_stmt *row = db_query(
        db, "SELECT DISTINCT device FROM series ORDER BY lower(device) = lower(?1), device = ?1",
        "t", typed);
    while (db_next(db, row)) {
        if (typed_is(typed, db_text(row, 0))) {
            utf8_copy(filter->stored_device, sizeof filter->stored_device, db_text(row, 0));
            filter->device = filter->stored_device;
        }
    }
}

int run_filter_parse(const struct api_call *call, struct run_filter *filter, struct error *error) {
    *filter = (struct run_filter){
        .model = api_parameter(call, "model"),
        .version = api_parameter(call, "version"),
        .search = api_parameter(call, "q"),
    };
    filter->tag_count = api_parameters(call, "tag", filter->tags);
    if (api_choice(call, "status", run_status_names, RUN_STATUS_COUNT, RUN_STATUS_CHOICES,
                   &filter->status, error) ||
        api_choice(call, "kind", run_kind_names, RUN_KIND_COUNT, RUN_KIND_CHOICES, &filter->kind,
                   error) ||
        parse_framework(call, filter, error))
        return -EINVAL;
    parse_device(call, filter);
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

int64_t run_filter_newest_with_data(struct db *db, const struct run_filter *filter) {
    sqlite3_stmt *runs = run_filter_start(db, filter, PLACE_NEWEST);
    int64_t best = -1;
    enum run_data most = RUN_NO_DATA;
    struct place run;
    for (int tried = 0;
         most != RUN_HAS_DATA && tried < RERUNS_MAX && run_filter_next(db, filter, runs, &run);
         tried++) {
        enum run_data own = run_data_of(db, run.key);
        if (best < 0 || own > most) {
            best = run.key;
            most = own;
        }
    }
    return best;
}
