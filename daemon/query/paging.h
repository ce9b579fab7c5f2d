/* Cuts a list that is in the order of runs into pages, by the parameters `limit` and `cursor`. */
#ifndef DAEMON_QUERY_PAGING_H
#define DAEMON_QUERY_PAGING_H

#include "daemon/query/request.h"

/* A place in the order of runs. A cursor is one, so new runs do not shift later pages. */
struct place {
    int64_t started_ms, key;
};

#define PLACE_NEWEST ((struct place){INT64_MAX, INT64_MAX})

struct paging {
    int64_t room;       /* for this many more items */
    struct place after; /* the next item is older than this */
    bool is_cut;
};

int paging_parse(const struct api_call *call, int64_t default_limit, struct paging *paging,
                 struct error *error);

/* Whether the item at `place` still fits on the page. */
bool paging_takes(struct paging *paging, struct place place);

/* Adds "next": the cursor for the items that did not fit, or null. */
void paging_write_next(const struct paging *paging, cJSON *document);

#endif
