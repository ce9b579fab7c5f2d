#include "daemon/run_select.h"

#include <errno.h>
#include <string.h>

#include "daemon/near.h"

/* Each '@' may be the one that ends the model, as either half may hold one of its own. */
#define EACH_SPLIT                                                                                 \
    "WITH RECURSIVE places (place) AS (SELECT instr(?1, '@') UNION ALL"                            \
    "  SELECT place + instr(substr(?1, place + 1), '@') FROM places"                               \
    "  WHERE instr(substr(?1, place + 1), '@')),"                                                  \
    " splits (model, version) AS"                                                                  \
    "  (SELECT substr(?1, 1, place - 1), substr(?1, place + 1) FROM places) "

int model_check(struct db *db, const char *model, struct error *error) {
    if (db_run(db, "SELECT 1 FROM runs WHERE model = ?", "t", model) > 0)
        return 0;
    error_set(error, "there is no model '%s'", model);
    near_suggest(db,
                 db_query(db, "SELECT DISTINCT model, model FROM runs WHERE model IS NOT NULL", ""),
                 model, error);
    return -ENOENT;
}

int version_check(struct db *db, const char *model, const char *version, struct error *error) {
    if (model && model_check(db, model, error))
        return -ENOENT;
    const char *sql = model ? "SELECT 1 FROM versions WHERE model = ?1 AND version = ?2"
                            : "SELECT 1 FROM versions WHERE version = ?2";
    if (db_run(db, sql, "tt", model, version) > 0)
        return 0;
    if (model)
        error_set(error, "the model '%s' has no version '%s'", model, version);
    else
        error_set(error, "no model has the version '%s'", version);
    near_suggest(db,
                 db_query(db,
                          "SELECT version, version FROM versions WHERE ?1 IS NULL OR model = ?1"
                          " GROUP BY version ORDER BY max(first_ms) DESC",
                          "t", model),
                 version, error);
    return -ENOENT;
}

static int select_by_id(struct db *db, const char *prefix, int64_t *run, struct error *error) {
    /* '~' sorts after every character that an id can hold. */
    sqlite3_stmt *match = db_query(db,
                                   "SELECT run, min(id) FROM run_ids WHERE id >= ?1 AND id < ?1 || "
                                   "'~' GROUP BY run ORDER BY 2",
                                   "t", prefix);
    if (!*prefix || !db_next(db, match)) {
        error_set(error, "no run matches '%s': give an id or its prefix, 'latest' or MODEL@VERSION",
                  prefix);
        /* A model's name alone is a common slip. */
        near_suggest(db,
                     db_query(db,
                              "SELECT 'latest', 'latest', 0 UNION ALL"
                              " SELECT model, model || '@' || version, max(first_ms)"
                              " FROM versions GROUP BY model",
                              ""),
                     prefix, error);
        return -ENOENT;
    }
    *run = db_integer(match, 0);
    if (strcmp(db_text(match, 1), prefix) != 0 && db_next(db, match))
        return fail(error, EINVAL, "several runs have an id that starts with '%s': give more of it",
                    prefix);
    return 0;
}

static int select_by_version(struct db *db, const char *selector, int64_t *run,
                             struct error *error) {
    *run =
        db_run(db,
               EACH_SPLIT
               "SELECT key FROM splits CROSS JOIN runs ON key = (SELECT key FROM runs"
               "  WHERE model = splits.model AND version = splits.version"
               "  ORDER BY started_ms DESC, key DESC LIMIT 1) ORDER BY started_ms DESC, key DESC",
               "t", selector);
    if (*run >= 0)
        return 0;
    sqlite3_stmt *likeliest = db_query(
        db,
        EACH_SPLIT
        "SELECT model, version FROM splits"
        " ORDER BY EXISTS (SELECT 1 FROM runs WHERE model = splits.model) DESC, length(model) DESC",
        "t", selector);
    struct error why = {""};
    if (db_next(db, likeliest))
        version_check(db, db_text(likeliest, 0), db_text(likeliest, 1), &why);
    return fail(error, ENOENT, "no run matches '%s': %s", selector, why.text);
}

int run_select(struct db *db, const char *selector, int64_t *run, struct error *error) {
    if (strchr(selector, '@'))
        return select_by_version(db, selector, run, error);
    if (strcmp(selector, "latest") != 0)
        return select_by_id(db, selector, run, error);
    *run = db_run(db, "SELECT key FROM runs ORDER BY started_ms DESC, key DESC LIMIT 1", "");
    return *run < 0 ? fail(error, ENOENT,
                           "there are no runs yet: start one with `ampprof run -- COMMAND`")
                    : 0;
}
