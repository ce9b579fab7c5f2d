#include "daemon/query/paging.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

enum { LIMIT_MAX = 1000 };

static int parse_cursor(const char *cursor, struct place *place, struct error *error) {
    char time[24];
    size_t length = strcspn(cursor, "-");
    snprintf(time, sizeof time, "%.*s", (int)length, cursor);
    if (!cursor[length] || text_to_number(time, INT64_MAX, &place->started_ms) ||
        text_to_number(cursor + length + 1, INT64_MAX, &place->key))
        return fail(error, EINVAL, "bad cursor '%s': use the `next` of an earlier page", cursor);
    return 0;
}

int paging_parse(const struct api_call *call, int64_t default_limit, struct paging *paging,
                 struct error *error) {
    *paging = (struct paging){.room = default_limit, .after = PLACE_NEWEST};
    const char *cursor = api_parameter(call, "cursor");
    int result = api_limit(call, LIMIT_MAX, &paging->room, error);
    return result || !cursor ? result : parse_cursor(cursor, &paging->after, error);
}

bool paging_takes(struct paging *paging, struct place place) {
    paging->is_cut = paging->room == 0;
    if (paging->is_cut)
        return false;
    paging->room--;
    paging->after = place;
    return true;
}

void paging_write_next(const struct paging *paging, cJSON *document) {
    char next[48];
    snprintf(next, sizeof next, "%lld-%lld", (long long)paging->after.started_ms,
             (long long)paging->after.key);
    json_add_text(document, "next", paging->is_cut ? next : NULL);
}
