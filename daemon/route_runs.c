/* GET /api/v1/runs: a page of runs, newest first. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "daemon/run_summary.h"

enum { DEFAULT_LIMIT = 50, LIMIT_MAX = 1000 };

/* A cursor is the last run's place in the order, so new runs do not shift later pages. */
struct place {
    int64_t started_ms, key;
};

static int parse_cursor(const char *cursor, struct place *place, struct error *error) {
    char time[24];
    size_t length = strcspn(cursor, "-");
    snprintf(time, sizeof time, "%.*s", (int)length, cursor);
    if (!cursor[length] || text_to_number(time, INT64_MAX, &place->started_ms) ||
        text_to_number(cursor + length + 1, INT64_MAX, &place->key))
        return fail(error, EINVAL, "bad cursor '%s': use the `next` of an earlier page", cursor);
    return 0;
}

int route_runs(const struct api_call *call, cJSON *document, struct error *error) {
    const char *limit_text = api_parameter(call, "limit"), *cursor = api_parameter(call, "cursor"),
               *status = api_parameter(call, "status");
    int64_t limit = DEFAULT_LIMIT;
    struct place place = {INT64_MAX, INT64_MAX};
    if (limit_text && (text_to_number(limit_text, LIMIT_MAX, &limit) || limit == 0))
        return fail(error, EINVAL, "bad limit '%s': use 1 to %d", limit_text, LIMIT_MAX);
    if (status && !text_in_list(status, strlen(status), "running finished failed killed lost"))
        return fail(error, EINVAL,
                    "unknown status '%s': use running, finished, failed, killed or lost", status);
    if (cursor && parse_cursor(cursor, &place, error))
        return -EINVAL;

    sqlite3_stmt *row =
        db_query(call->db,
                 "SELECT started_ms, key FROM runs WHERE (started_ms, key) < (?1, ?2)"
                 " AND (?3 IS NULL OR model = ?3) AND (?4 IS NULL OR version = ?4)"
                 " AND (?5 IS NULL OR status = ?5) ORDER BY started_ms DESC, key DESC",
                 "iittt", place.started_ms, place.key, api_parameter(call, "model"),
                 api_parameter(call, "version"), status);
    cJSON *runs = cJSON_AddArrayToObject(document, "runs");
    bool more = db_next(call->db, row);
    for (; more && limit > 0; limit--) {
        place = (struct place){db_integer(row, 0), db_integer(row, 1)};
        run_summary_write(call, place.key, json_append_object(runs));
        more = db_next(call->db, row);
    }
    char next[48];
    snprintf(next, sizeof next, "%lld-%lld", (long long)place.started_ms, (long long)place.key);
    json_add_text(document, "next", more ? next : NULL);
    return 0;
}
