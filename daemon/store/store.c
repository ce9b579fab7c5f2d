#include "daemon/store/store.h"

#include <errno.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "common/model/notes.h"
#include "daemon/db/mask_stored.h"
#include "daemon/db/stored_marks.h"
#include "daemon/query/process_steps.h"
#include "daemon/store/fold_sources.h"
#include "daemon/store/join_runs.h"
#include "daemon/store/rollup.h"
#include "daemon/store/stored_health.h"

enum {
    TRANSIT_MAX_MS = 60000, /* for a report to reach the daemon */
    RUN_SAMPLES_MAX = 131072,
    RUN_SUBJECT_NOTES_MAX = 1024, /* those that name something, such as a custom op */
    RUN_NOTES_MAX = 2048,
};

struct source_keys {
    int64_t source, run;
    bool is_new, had_ended;
    bool is_repeat;        /* for the ack; it is applied all the same */
    bool is_latest;        /* no later report of the source is stored */
    int64_t dropped_calls; /* before this report */
};

static const struct {
    const char *key, *update;
    bool is_number;
} source_notes[] = {
    {NOTE_HOST, "UPDATE sources SET host = ?2 WHERE key = ?1", false},
    {NOTE_UNJOURNALED, "UPDATE sources SET unjournaled = ?2 WHERE key = ?1", false},
    {NOTE_FRAMEWORK, "UPDATE sources SET framework = ?2 WHERE key = ?1", false},
    {NOTE_FRAMEWORK_VERSION, "UPDATE sources SET framework_version = ?2 WHERE key = ?1", false},
    {NOTE_MEMORY, "UPDATE sources SET memory = ?2 WHERE key = ?1", false},
    {NOTE_RANK, "UPDATE sources SET rank = ?2 WHERE key = ?1", true},
    {NOTE_WORLD_SIZE, "UPDATE sources SET world_size = ?2 WHERE key = ?1", true},
    {NOTE_UPDATES_MISSING, "UPDATE sources SET updates_missing = ?2 WHERE key = ?1", true},
    {NOTE_EXIT_CODE, "UPDATE sources SET exit_code = ?2 WHERE key = ?1", true},
    {NOTE_EXIT_SIGNAL, "UPDATE sources SET exit_signal = ?2 WHERE key = ?1", true},
};

static const char *note_value(const struct wire_report *report, const char *key) {
    for (size_t i = 0; i < report->note_count; i++)
        if (strcmp(report->notes[i].key, key) == 0)
            return report->notes[i].value;
    return NULL;
}

/* A run that came whole from a document takes no reports, and a removed one none from what had
 * started by then. What starts later may be a new job with the same id. But only a launch takes up
 * a generated id again, so until one does, a later process is the removed job's, such as a data
 * worker. If the removed job's clock was ahead, it does not shut out a job whose clock is right.
 */
static bool is_shut_out(struct db *db, const struct wire_source *source) {
    bool needs_launch = source->role == ROLE_PROCESS && id_looks_generated(source->run_id);
    return db_run(db,
                  "SELECT 1 FROM removed_runs WHERE id = ?1 AND (?2 <= ignored_until_ms"
                  " AND (ignored_until_ms < ?5 + 1000 OR ?4 > ?5)"
                  " OR ?3 AND NOT EXISTS (SELECT 1 FROM run_ids WHERE id = ?1))"
                  " UNION ALL SELECT 1 FROM runs WHERE id = ?1 AND imported",
                  "tiiii", source->run_id, source->started_ms, (int64_t)needs_launch,
                  source->updated_ms, wall_ms()) > 0;
}

/* How far the source's clock is ahead of the daemon's. Nothing comes from the future, but only a
 * report that has just been sent can show that another host's clock is behind. */
static int64_t clock_offset(const struct wire_source *source, enum report_origin origin,
                            int64_t now_ms) {
    int64_t ahead_ms =
        (source->updated_ms > source->started_ms ? source->updated_ms : source->started_ms) -
        now_ms;
    return ahead_ms > 0 || (origin == FROM_REMOTE_SOURCE && ahead_ms < -TRANSIT_MAX_MS) ? ahead_ms
                                                                                        : 0;
}

static void add_source(struct db *db, const struct wire_source *source, enum report_origin origin,
                       struct source_keys *keys) {
    const int64_t now_ms = wall_ms(), ahead_ms = clock_offset(source, origin, now_ms);
    /* A journal from the future may have waited for the very job that has started this daemon. */
    const int64_t waited_ms =
        origin == FROM_JOURNAL && ahead_ms > TRANSIT_MAX_MS ? TRANSIT_MAX_MS : 0;
    keys->is_new = keys->is_latest = true;
    if (keys->run < 0)
        keys->run = db_run(
            db, "INSERT INTO runs (id, started_ms, received_ms) VALUES (?, ?, ?) RETURNING key",
            "tii", source->run_id, source->started_ms - ahead_ms - waited_ms, now_ms);
    keys->source = db_run(db,
                          "INSERT INTO sources (id, run, role, pid, started_ms, ahead_ms)"
                          " VALUES (?, ?, ?, ?, ?, ?) RETURNING key",
                          "titiii", source->source_id, keys->run, source_role_names[source->role],
                          (int64_t)source->pid, source->started_ms, ahead_ms);
}

static int admit_source(struct store *store, const struct wire_source *source,
                        enum report_origin origin, struct source_keys *keys) {
    struct db *db = &store->db;
    if (is_shut_out(db, source)) {
        store->losses.reports_ignored++;
        return -EALREADY;
    }
    *keys = (struct source_keys){
        .run = db_run(db, "SELECT run FROM run_ids WHERE id = ?", "t", source->run_id)};
    if (fold_sources_has_taken(db, keys->run, source->source_id))
        return -EALREADY;
    add_source(db, source, origin, keys);
    return 0;
}

/* A journal that does not tell an end, and that nobody has found dead, may be a copy that was taken
 * while its source lived. */
static bool may_be_snapshot(const struct wire_source *source, enum report_origin origin) {
    return origin == FROM_JOURNAL && source->state == STATE_RUNNING;
}

/* A journal is its source's last word whatever its sequence number, which a power cut can set
 * back. It only says nothing new if the source's end is known already. Of two snapshots, the later
 * can have more counts under the same time. */
static int find_source(struct store *store, const struct wire_source *source,
                       enum report_origin origin, struct source_keys *keys) {
    struct db *db = &store->db;
    sqlite3_stmt *known =
        db_query(db,
                 "SELECT key, run, state IN ('exited', 'vanished'), dropped_calls, sequence,"
                 " state = 'vanished' AND updated_ms < ?1, processes,"
                 " state = 'snapshot' AND updated_ms >= ?1, sequence < ?3 OR updated_ms <= ?1"
                 " FROM sources WHERE id = ?2",
                 "iti", source->updated_ms, source->source_id, (int64_t)source->sequence);
    if (!db_next(db, known))
        return admit_source(store, source, origin, keys);
    *keys = (struct source_keys){.source = db_integer(known, 0),
                                 .run = db_integer(known, 1),
                                 .had_ended = db_integer(known, 2) == 1,
                                 .is_repeat =
                                     may_be_snapshot(source, origin) && db_integer(known, 7) == 1,
                                 .is_latest = db_integer(known, 8) == 1,
                                 .dropped_calls = db_integer(known, 3)};
    bool is_news = origin == FROM_JOURNAL ? !keys->had_ended || db_integer(known, 5) == 1
                                          : (int64_t)source->sequence > db_integer(known, 4);
    bool holds_others = db_integer(known, 6) > 1;
    sqlite3_reset(known);
    return is_news && !holds_others ? 0 : -EALREADY;
}

/* The overhead's two parts belong together, and both fall as start-up is left out of them. */
static void update_source(struct db *db, const struct wire_source *source, const char *state,
                          struct source_keys keys) {
    db_run(db,
           "UPDATE sources SET state = ?, heard_ms = ?, sequence = max(sequence, ?),"
           " updated_ms = max(updated_ms, ?), steps = max(steps, ?),"
           " dropped_calls = max(dropped_calls, ?), traced_ms = max(traced_ms, ?),"
           " gpu_wall_ms = max(gpu_wall_ms, ?), dropped_kernels = max(dropped_kernels, ?),"
           " untimed_kernels = max(untimed_kernels, ?),"
           " overhead_ns = iif(?11, ?12, overhead_ns), measured_ns = iif(?11, ?13, measured_ns)"
           " WHERE key = ?14",
           "tiiiiiiiiiiiii", state, wall_ms(), (int64_t)source->sequence, source->updated_ms,
           (int64_t)source->steps, (int64_t)source->dropped_calls, (int64_t)source->traced_ms,
           (int64_t)source->gpu_wall_ms, (int64_t)source->dropped_kernels,
           (int64_t)source->untimed_kernels, (int64_t)keys.is_latest, (int64_t)source->overhead_ns,
           (int64_t)source->measured_ns, keys.source);
}

/* The first launch names the run. Its later reports must not undo what a user has changed. */
static void describe_run(struct db *db, const struct wire_report *report, int64_t run) {
    const char *dirty = note_value(report, NOTE_GIT_DIRTY);
    int64_t described = db_run(
        db,
        "UPDATE runs SET model = ?, version = ?, name = ?, command = ?, host = ?, git_commit = ?,"
        " git_branch = ?, git_dirty = ? WHERE key = ? AND model IS NULL RETURNING key",
        "tttttttni", note_value(report, NOTE_MODEL), note_value(report, NOTE_VERSION),
        note_value(report, NOTE_NAME), note_value(report, NOTE_COMMAND),
        note_value(report, NOTE_HOST), note_value(report, NOTE_GIT_COMMIT),
        note_value(report, NOTE_GIT_BRANCH), dirty ? (int64_t)(*dirty == '1') : (int64_t)-1, run);
    for (size_t i = 0; described >= 0 && i < report->note_count; i++)
        if (text_starts_with(report->notes[i].key, NOTE_TAG_PREFIX))
            db_run(db, "INSERT OR REPLACE INTO tags VALUES (?, ?, ?)", "itt", run,
                   report->notes[i].key + strlen(NOTE_TAG_PREFIX), report->notes[i].value);
}

static int store_note(struct db *db, const struct wire_source *source, struct source_keys keys,
                      struct wire_pair note, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(source_notes); i++) {
        if (strcmp(source_notes[i].key, note.key) != 0)
            continue;
        int64_t number;
        if (!source_notes[i].is_number)
            db_run(db, source_notes[i].update, "it", keys.source, note.value);
        else if (text_to_number(note.value, INT32_MAX, &number) == 0)
            db_run(db, source_notes[i].update, "ii", keys.source, number);
        else
            return fail(error, EBADMSG, "its %s is not a number", note.key);
        return 0;
    }
    /* describe_run has taken the rest of what a launch says, and join_runs takes the job. */
    if ((source->role == ROLE_PROCESS && strcmp(note.key, NOTE_JOB) != 0) ||
        text_starts_with(note.key, NOTE_BLIND_PREFIX))
        db_run(db,
               "INSERT OR IGNORE INTO notes SELECT ?1, ?2, ?3"
               " WHERE (SELECT count(*) FROM notes WHERE run = ?1) < ?4",
               "itti", keys.run, note.key, note.value,
               (int64_t)(strchr(note.key, ':') ? RUN_SUBJECT_NOTES_MAX : RUN_NOTES_MAX));
    return 0;
}

/* `steps_before` are those of the processes that its own came after. */
static void store_site(struct db *db, struct source_keys keys, const struct site *site,
                       int64_t steps_before) {
    const struct series series = series_of_row(&site->key);
    const int64_t row = series_key(db, &series), place = site_key(db, site);
    for (int64_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        const struct sampled *sampled = &site->samples[kind];
        if (sampled->calls)
            db_run(db,
                   "INSERT INTO source_samples VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                   " SET calls = excluded.calls, flops = max(flops, excluded.flops),"
                   " bytes = max(bytes, excluded.bytes) WHERE excluded.calls > calls",
                   "iiiiidd", keys.source, row, place, kind, (int64_t)sampled->calls,
                   sampled->flops, sampled->bytes);
    }
    const uint64_t *facts = site->facts;
    if (facts[SITE_FIRST_STEP])
        db_run(db,
               "WITH excluded (" SITE_FACT_COLUMNS
               ") AS (VALUES (?, ?, ?, ?)) UPDATE run_samples SET" SITE_FACTS_MERGED
               " FROM excluded WHERE run = ? AND series = ? AND site = ?",
               "iiiiiii", steps_before + (int64_t)facts[SITE_FIRST_STEP],
               (int64_t)facts[SITE_SAVED_BYTES], (int64_t)facts[SITE_COPIED_BYTES],
               (int64_t)facts[SITE_RESULT_BYTES], keys.run, row, place);
}

static bool site_is_in_run(struct db *db, const struct site *site, int64_t run) {
    const struct series series = series_of_row(&site->key);
    return db_run(db, "SELECT 1 FROM run_samples WHERE run = ? AND series = ? AND site = ? LIMIT 1",
                  "iii", run, series_find(db, &series), site_find(db, site)) > 0;
}

/* A run that is full takes no new sites, but has a reserve for those that findings are made of. The
 * row of one that it leaves out gets work that may be any module's. Returns their number. */
static size_t store_sites(struct db *db, const struct wire_report *report,
                          struct source_keys keys) {
    /* Once a source has ended, folding has taken what would tell the new samples from the old. */
    if (!report->site_count || keys.had_ended)
        return 0;
    int64_t stored = db_run(db, "SELECT count(*) FROM run_samples WHERE run = ?", "i", keys.run);
    const int64_t steps_before = process_steps_before(db, keys.run, keys.source);
    size_t left_out = 0;
    for (size_t i = 0; i < report->site_count; i++) {
        struct site site = report->sites[i];
        int64_t limit = site.cause.location.line ? 2 * RUN_SAMPLES_MAX : RUN_SAMPLES_MAX;
        if (stored >= limit && !site_is_in_run(db, &site, keys.run)) {
            site.module = MODULE_NOT_SEEN;
            site.cause = cause_without_blame(REASON_NONE);
            left_out++;
        }
        store_site(db, keys, &site, steps_before);
    }
    return left_out;
}

static int apply(struct store *store, const struct wire_report *report, enum report_origin origin,
                 struct error *error) {
    struct db *db = &store->db;
    const struct wire_source *source = &report->source;
    struct source_keys keys;
    int result = find_source(store, source, origin, &keys);
    if (result)
        return result;
    const char *state =
        may_be_snapshot(source, origin) ? "snapshot" : source_state_names[source->state];
    if (keys.is_latest) {
        stored_marks_update(db, keys.source, report);
        stored_health_update(db, keys.source, source);
    }
    update_source(db, source, state, keys);
    if (keys.is_new && source->role == ROLE_LAUNCH)
        describe_run(db, report, keys.run);
    for (size_t i = 0; !result && i < report->note_count; i++)
        result = store_note(db, source, keys, report->notes[i], error);
    if (result)
        return result;
    keys.run = join_runs(db, keys.run, report);
    if (source->role == ROLE_LAUNCH && source->state != STATE_RUNNING && !keys.had_ended)
        db_run(db, "UPDATE runs SET last_launch = ? WHERE key = ?", "ti",
               origin == FROM_JOURNAL ? NULL : source->source_id, keys.run);
    size_t sites_left_out = store_sites(db, report, keys);
    if (source->state != STATE_RUNNING)
        fold_sources_after(db, keys.run, keys.source);
    /* No step after this one can refuse the report: a rollback would not undo it. */
    size_t rows_left_out =
        count_writer_add(&store->count_writer, db, keys.run, keys.source, report);
    if (rows_left_out)
        db_run(db, "UPDATE runs SET overflowed = 1 WHERE key = ?", "i", keys.run);
    if (db->result)
        return db->result;
    if (keys.is_repeat)
        return -EALREADY;
    store->losses.rows_dropped += rows_left_out + sites_left_out;
    if ((int64_t)source->dropped_calls > keys.dropped_calls)
        store->losses.calls_dropped += source->dropped_calls - (uint64_t)keys.dropped_calls;
    return 0;
}

void store_begin(struct store *store) {
    store->losses = (struct store_losses){0};
    db_begin(&store->db);
}

int store_report(struct store *store, const struct buffer *message, enum report_origin origin,
                 struct error *error) {
    struct db *db = &store->db;
    struct wire_report report;
    int result = wire_decode_report(message, &report, error);
    if (result)
        return result;
    SCOPED(buffer) masked_notes = {0};
    mask_report(db, &report, &masked_notes);
    /* join_runs may add up two runs' stored sums. */
    if (join_is_due(db, &report))
        count_writer_settle(&store->count_writer, db);
    db_run(db, "SAVEPOINT report", "");
    result = apply(store, &report, report.source.replayed ? FROM_JOURNAL : origin, error);
    if (db->result)
        result = fail(error, -db->result, "%s", db->error.text);
    if (result == -EBADMSG) {
        /* This report's own fault, such as a sum beyond 64 bits. The others can still commit. */
        db->result = 0;
        db_run(db, "ROLLBACK TO report", "");
        count_writer_settle(&store->count_writer, db);
        series_cache_clear(&store->count_writer.series);
    }
    db_run(db, "RELEASE report", "");
    wire_report_free(&report);
    return result;
}

static void sum_up(struct db *db, int64_t run) {
    if (db_run(db, "SELECT 1 FROM runs WHERE key = ?", "i", run) > 0) /* not merged away */
        rollup_run(db, run);
}

int store_commit(struct store *store, struct error *error) {
    count_writer_flush(&store->count_writer, &store->db, sum_up);
    if (db_end(&store->db, error)) {
        store_forget(store);
        return -EIO;
    }
    if (store->status) {
        store->status->reports_ignored += store->losses.reports_ignored;
        store->status->rows_dropped += store->losses.rows_dropped;
        store->status->calls_dropped += store->losses.calls_dropped;
    }
    return 0;
}

void store_forget(struct store *store) {
    count_writer_free(&store->count_writer);
}

void store_close(struct store *store) {
    db_close(&store->db);
    store_forget(store);
}
