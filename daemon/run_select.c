#include "daemon/run_select.h"

#include <errno.h>
#include <string.h>

static int select_by_id(struct db *db, const char *prefix, int64_t *run, struct error *error) {
    /* '~' sorts after every character that an id can hold. */
    sqlite3_stmt *match = db_query(
        db, "SELECT key, id FROM runs WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id", "t", prefix);
    if (!*prefix || !db_next(db, match))
        return fail(error, ENOENT,
                    "no run matches '%s': give an id or its prefix, 'latest' or MODEL@VERSION",
                    prefix);
    *run = db_integer(match, 0);
    if (strcmp(db_text(match, 1), prefix) != 0 && db_next(db, match))
        return fail(error, EINVAL, "several runs have an id that starts with '%s': give more of it",
                    prefix);
    return 0;
}

int run_select(struct db *db, const char *selector, int64_t *run, struct error *error) {
    if (strcmp(selector, "latest") == 0) {
        *run = db_run(db, "SELECT key FROM runs ORDER BY started_ms DESC, key DESC LIMIT 1", "");
        return *run < 0 ? fail(error, ENOENT,
                               "there are no runs yet: start one with `ampprof run -- COMMAND`")
                        : 0;
    }
    if (!strchr(selector, '@'))
        return select_by_id(db, selector, run, error);
    /* Compared whole, because either half may hold an '@' of its own. */
    *run = db_run(db,
                  "SELECT key FROM runs WHERE model || '@' || version = ?"
                  " ORDER BY started_ms DESC, key DESC LIMIT 1",
                  "t", selector);
    return *run < 0 ? fail(error, ENOENT, "no run has the model and version '%s'", selector) : 0;
}

int model_check(struct db *db, const char *model, struct error *error) {
    if (db_run(db, "SELECT 1 FROM runs WHERE model = ?", "t", model) > 0)
        return 0;
    return fail(error, ENOENT, "there is no model '%s'", model);
}
