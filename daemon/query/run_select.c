#include "daemon/query/run_select.h"

#include <errno.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "common/base/user_spelling.h"
#include "daemon/query/near_matches.h"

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
    suggest_near_matches(
        db, db_query(db, "SELECT DISTINCT model, model FROM runs WHERE model IS NOT NULL", ""),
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
    suggest_near_matches(
        db,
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
                                   "SELECT run, min(id) FROM run_ids"
                                   " WHERE id >= ?1 AND id < ?1 || '~' GROUP BY run ORDER BY 2",
                                   "t", prefix);
    if (!*prefix || !db_next(db, match)) {
        error_set(error, "no run matches '%s': give an id or its prefix, 'latest' or MODEL@VERSION",
                  prefix);
        /* A model's name alone is a common slip. */
        suggest_near_matches(db,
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
               "  WHERE model = splits.model AND version = splits.version AND version != ''"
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

/* A run may have the id "Latest", though not "latest". */
static bool means_latest(struct db *db, const char *selector) {
    return strcmp(selector, "latest") == 0 ||
           (typed_is(selector, "latest") &&
            db_run(db, "SELECT 1 FROM run_ids WHERE id = ?", "t", selector) < 0);
}

int run_select(struct db *db, const char *selector, int64_t *run, struct error *error) {
    if (strchr(selector, '@'))
        return select_by_version(db, selector, run, error);
    if (!means_latest(db, selector))
        return select_by_id(db, selector, run, error);
    *run = db_run(db, "SELECT key FROM runs ORDER BY started_ms DESC, key DESC LIMIT 1", "");
    return *run < 0 ? fail(error, ENOENT,
                           "there are no runs yet: start one with `ampprof run -- COMMAND`")
                    : 0;
}

/* A chosen id is often the start of another: once run-1 is gone, that name must not hit run-10. */
int run_select_to_change(struct db *db, const char *selector, int64_t *run, struct error *error) {
    enum { PREFIX_MIN = 4 };
    int result = run_select(db, selector, run, error);
    if (result || strchr(selector, '@') || means_latest(db, selector))
        return result;
    sqlite3_stmt *match =
        db_query(db, "SELECT min(id) FROM run_ids WHERE run = ? AND id >= ?", "it", *run, selector);
    const char *id = db_next(db, match) ? db_text(match, 0) : NULL;
    if (id && strcmp(id, selector) != 0 &&
        (strlen(selector) < PREFIX_MIN || !id_looks_generated(id)))
        result = fail(error, EINVAL,
                      "'%s' is only the start of the id %s: give all of it to change or remove "
                      "that run",
                      selector, id);
    sqlite3_reset(match);
    return result;
}

/* From the newest run back, because that is where the op most likely is. */
static bool model_has_op(struct db *db, const char *model, const char *op) {
    return db_run(db,
                  "SELECT 1 FROM runs WHERE model = ? AND EXISTS (SELECT 1 FROM series"
                  "  CROSS JOIN run_counts ON run = runs.key AND series = series.key"
                  "  WHERE op = ? AND series.kind = 'op') ORDER BY started_ms DESC",
                  "tt", model, op) > 0;
}

static int refuse_unknown(struct db *db, const char *model, const char *typed,
                          struct error *error) {
    error_set(error, "no run of '%s' has the op '%s'", model, typed);
    suggest_near_matches(
        db,
        db_query(db,
                 "SELECT DISTINCT op, op FROM (SELECT key FROM runs WHERE model = ?"
                 "  ORDER BY started_ms DESC LIMIT 20) AS recent"
                 " CROSS JOIN run_counts ON run = recent.key"
                 " CROSS JOIN series ON series.key = series WHERE kind = 'op'",
                 "t", model),
        typed, error);
    return -ENOENT;
}

int op_select(struct db *db, const char *model, const char *typed, char op[ROW_NAME_MAX + 1],
              struct error *error) {
    utf8_copy(op, ROW_NAME_MAX + 1, typed);
    if (model_has_op(db, model, typed))
        return 0;
    enum op_fit best = OP_FIT_BARE;
    SCOPED(buffer) candidates = {0};
    size_t count = 0;
    sqlite3_stmt *row = db_query(db, "SELECT DISTINCT op FROM series ORDER BY 1", "");
    while (db_next(db, row)) {
        const char *name = db_text(row, 0);
        enum op_fit fit = typed_op_fit(typed, name);
        if (fit < best || !model_has_op(db, model, name))
            continue;
        if (fit > best) {
            buffer_clear(&candidates);
            count = 0;
        }
        best = fit;
        buffer_printf(&candidates, "%s%s", count++ ? ", " : "", name);
        utf8_copy(op, ROW_NAME_MAX + 1, name);
    }
    int result = count ? 0 : refuse_unknown(db, model, typed, error);
    if (count > 1)
        result = fail(error, EINVAL, "the op '%s' could mean %zu ops of '%s'; name one of them: %s",
                      typed, count, model, buffer_text(&candidates));
    return result;
}
