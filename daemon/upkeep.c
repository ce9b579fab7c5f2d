#include "daemon/upkeep.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/job_env.h"
#include "common/journal.h"
#include "common/time_text.h"
#include "daemon/change/change.h"
#include "daemon/log.h"

enum {
    LOST_AFTER_MS = 5 * 60 * 1000,
    RETRY_MS = 5000,
    EXPIRY_DELAY_MAX_MS = 3600 * 1000,
    EXPIRED_PER_PASS = 100, /* so that reports and queries get their turn */
};

static int64_t sooner(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int read_duration(const char *name, const char *example, int64_t *ms, struct error *error) {
    const int64_t century_ms = INT64_C(36500) * 24 * 3600 * 1000;
    const char *text = job_env_get(name);
    if (text && (time_text_parse_duration(text, ms) || *ms == 0))
        return fail(error, EINVAL,
                    "%s is '%s': use a whole number above 0 with s, m, h, d or w, such as %s", name,
                    text, example);
    *ms = sooner(*ms, century_ms);
    return 0;
}

int upkeep_init(struct upkeep *upkeep, struct error *error) {
    *upkeep = (struct upkeep){.lost_after_ms = LOST_AFTER_MS};
    int result = read_duration(ENV_RETENTION, "90d", &upkeep->retention_ms, error);
    return result ? result : read_duration(ENV_LOST_AFTER, "10m", &upkeep->lost_after_ms, error);
}

/* Freeing their space reads the whole history, so runs are left to expire in groups. */
static int64_t expiry_delay(const struct upkeep *upkeep) {
    return sooner(upkeep->retention_ms / 10, EXPIRY_DELAY_MAX_MS);
}

int64_t upkeep_soonest(const struct upkeep *upkeep) {
    return upkeep->retention_ms ? sooner(expiry_delay(upkeep), upkeep->lost_after_ms)
                                : upkeep->lost_after_ms;
}

/* The sweep will tell such a source's end, however long it is stopped or cut off before. */
static bool has_local_journal(const struct paths *paths, const char *source_id) {
    char path[PATH_MAX + ID_MAX + sizeof JOURNAL_SUFFIX + 1];
    snprintf(path, sizeof path, "%s/%s" JOURNAL_SUFFIX, paths->journals, source_id);
    return access(path, F_OK) == 0;
}

/* Appends the keys of the sources to give up on. Returns the time until the next may be one. */
static int64_t find_silent(const struct upkeep *upkeep, struct store *store, struct buffer *keys) {
    struct db *db = &store->db;
    int64_t next_ms = UPKEEP_NEVER;
    /* Nobody could be heard while there was no daemon. */
    sqlite3_stmt *row = db_query(
        db, "SELECT key, id, max(heard_ms, ?1) + ?2 - ?3 FROM sources WHERE state = 'running'",
        "iii", store->status->started_ms, upkeep->lost_after_ms, wall_ms());
    while (db_next(db, row)) {
        int64_t key = db_integer(row, 0), left_ms = db_integer(row, 2);
        if (left_ms > 0)
            next_ms = sooner(next_ms, left_ms);
        else if (has_local_journal(store->status->paths, db_text(row, 1)))
            next_ms = sooner(next_ms, upkeep->lost_after_ms);
        else
            buffer_append(keys, &key, sizeof key);
    }
    db_check_memory(db, keys);
    return next_ms;
}

static int mark_silent(struct store *store, const struct buffer *keys, struct error *error) {
    const size_t count = keys->size / sizeof(int64_t);
    store_begin(store);
    for (size_t i = 0; i < count; i++) {
        int64_t run =
            db_run(&store->db, "UPDATE sources SET state = 'silent' WHERE key = ? RETURNING run",
                   "i", ((const int64_t *)(const void *)keys->data)[i]);
        ledger_touch(&store->ledger, &store->db, run);
    }
    int result = store_commit(store, error);
    if (!result) {
        store->status->sources_lost += count;
        log_line("processes that have stopped reporting and are taken for lost: %zu", count);
    }
    return result;
}

static int give_up_on_silent(const struct upkeep *upkeep, struct store *store, int64_t *next_ms,
                             struct error *error) {
    struct buffer keys = {0};
    *next_ms = sooner(*next_ms, find_silent(upkeep, store, &keys));
    int result = keys.size ? mark_silent(store, &keys, error) : db_end(&store->db, error);
    buffer_free(&keys);
    return result;
}

/* Negative if it has expired already. */
static int64_t until_next_expiry(const struct upkeep *upkeep, struct db *db) {
    int64_t oldest_ms =
        db_run(db, "SELECT min(" RUN_AGE_FROM ") FROM runs WHERE " RUN_HAS_ENDED, "");
    return oldest_ms < 0 ? UPKEEP_NEVER : oldest_ms + upkeep->retention_ms - wall_ms();
}

static int remove_expired(const struct upkeep *upkeep, struct store *store, struct error *error) {
    struct db *db = &store->db;
    db_begin(db);
    db_run(db,
           "DELETE FROM runs WHERE key IN (SELECT key FROM runs WHERE " RUN_HAS_ENDED
           " AND " RUN_AGE_FROM " < ? LIMIT ?)",
           "ii", wall_ms() - upkeep->retention_ms, (int64_t)EXPIRED_PER_PASS);
    int count = sqlite3_changes(db->connection);
    if (until_next_expiry(upkeep, db) > -expiry_delay(upkeep)) /* it is the last pass */
        change_free_space(db);
    store_forget(store);
    int result = db_end(db, error);
    if (!result) {
        store->status->runs_expired += (uint64_t)count;
        log_line("runs that were past " ENV_RETENTION " and are removed: %d", count);
    }
    return result;
}

static int expire_runs(const struct upkeep *upkeep, struct store *store, int64_t *next_ms,
                       struct error *error) {
    if (until_next_expiry(upkeep, &store->db) <= -expiry_delay(upkeep) &&
        remove_expired(upkeep, store, error))
        return -EIO;
    int64_t left_ms = until_next_expiry(upkeep, &store->db);
    if (left_ms != UPKEEP_NEVER)
        *next_ms = sooner(*next_ms, left_ms + expiry_delay(upkeep));
    return db_end(&store->db, error);
}

int64_t upkeep_run(struct upkeep *upkeep, struct store *store) {
    struct error error;
    int64_t next_ms = UPKEEP_NEVER;
    int result = give_up_on_silent(upkeep, store, &next_ms, &error);
    if (upkeep->retention_ms && expire_runs(upkeep, store, &next_ms, &error))
        result = -EIO;
    if (result && log_is_due(++upkeep->failures))
        log_line("cannot tend the database now: %s", error.text);
    store_forget(store);
    db_shrink(&store->db);
    malloc_trim(0);
    return result ? RETRY_MS : next_ms < 0 ? 0 : next_ms;
}
