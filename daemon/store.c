#include "daemon/store.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/notes.h"
#include "common/text.h"
#include "daemon/join.h"
#include "daemon/rollup.h"
#include "daemon/series.h"

struct source_keys {
    int64_t source, run;
    bool is_new;
};

static const struct {
    const char *key, *update;
    bool is_number;
} source_notes[] = {
    {NOTE_HOST, "UPDATE sources SET host = ?2 WHERE key = ?1", false},
    {NOTE_UNJOURNALED, "UPDATE sources SET unjournaled = ?2 WHERE key = ?1", false},
    {NOTE_FRAMEWORK, "UPDATE sources SET framework = ?2 WHERE key = ?1", false},
    {NOTE_FRAMEWORK_VERSION, "UPDATE sources SET framework_version = ?2 WHERE key = ?1", false},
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

/* A run that was removed, or that came whole from a document, takes no reports. */
static bool is_shut_out(struct db *db, const struct wire_source *source) {
    return db_run(db,
                  "SELECT 1 FROM removed_runs WHERE id = ?1 AND ?2 <= ignored_until_ms"
                  " UNION ALL SELECT 1 FROM runs WHERE id = ?1 AND imported",
                  "ti", source->run_id, source->started_ms) > 0;
}

static void add_source(struct db *db, const struct wire_source *source, struct source_keys *keys) {
    keys->is_new = true;
    keys->run = db_run(db, "SELECT run FROM run_ids WHERE id = ?", "t", source->run_id);
    if (keys->run < 0)
        keys->run = db_run(db, "INSERT INTO runs (id, started_ms) VALUES (?, ?) RETURNING key",
                           "ti", source->run_id, source->started_ms);
    keys->source = db_run(db,
                          "INSERT INTO sources (id, run, role, pid, started_ms)"
                          " VALUES (?, ?, ?, ?, ?) RETURNING key",
                          "titii", source->source_id, keys->run, source_role_names[source->role],
                          (int64_t)source->pid, source->started_ms);
}

/* A journal is its source's last word whatever its sequence number, which a power cut can set
 * back. It only says nothing new if the source's end is known already. */
static int find_source(struct db *db, const struct wire_source *source, enum report_origin origin,
                       struct source_keys *keys) {
    sqlite3_stmt *known =
        db_query(db, "SELECT key, run, sequence, state = 'running' FROM sources WHERE id = ?", "t",
                 source->source_id);
    if (!db_next(db, known)) {
        if (is_shut_out(db, source))
            return -EALREADY;
        add_source(db, source, keys);
        return 0;
    }
    *keys = (struct source_keys){db_integer(known, 0), db_integer(known, 1), false};
    bool is_news = origin == FROM_JOURNAL ? db_integer(known, 3) == 1
                                          : (int64_t)source->sequence > db_integer(known, 2);
    sqlite3_reset(known);
    return is_news ? 0 : -EALREADY;
}

static void update_source(struct db *db, const struct wire_source *source,
                          enum report_origin origin, int64_t key) {
    bool vanished = origin == FROM_JOURNAL && source->state == STATE_RUNNING;
    db_run(db,
           "UPDATE sources SET state = ?, sequence = max(sequence, ?),"
           " updated_ms = max(updated_ms, ?), steps = max(steps, ?),"
           " dropped_calls = max(dropped_calls, ?), traced_ms = max(traced_ms, ?),"
           " gpu_wall_ms = max(gpu_wall_ms, ?), dropped_kernels = max(dropped_kernels, ?),"
           " untimed_kernels = max(untimed_kernels, ?), overhead_ns = max(overhead_ns, ?),"
           " measured_ns = max(measured_ns, ?) WHERE key = ?",
           "tiiiiiiiiiii", source_state_names[vanished ? STATE_VANISHED : source->state],
           (int64_t)source->sequence, source->updated_ms, (int64_t)source->steps,
           (int64_t)source->dropped_calls, (int64_t)source->traced_ms, (int64_t)source->gpu_wall_ms,
           (int64_t)source->dropped_kernels, (int64_t)source->untimed_kernels,
           (int64_t)source->overhead_ns, (int64_t)source->measured_ns, key);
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
        db_run(db, "INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", "itt", keys.run, note.key,
               note.value);
    return 0;
}

static void raise_counts(struct db *db, int64_t source, const struct series *series,
                         struct counts counts) {
    db_run(db,
           "INSERT INTO source_counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
           " SET calls = excluded.calls, flops = excluded.flops, bytes = excluded.bytes,"
           " gpu_ns = excluded.gpu_ns WHERE (excluded.calls, excluded.gpu_ns) > (calls, gpu_ns)",
           "iiiddi", source, series_key(db, series), counts.calls, counts.flops, counts.bytes,
           counts.gpu_ns);
}

static struct series series_of(const struct row_key *key) {
    return (struct series){
        .kind = row_kind_names[key->kind],
        .op = key->name,
        .context = key->context,
        .op_class = op_class_names[key->op_class],
        .dtype = dtype_names[key->dtype],
        .to_dtype = key->kind == ROW_CAST ? dtype_names[key->to_dtype] : NULL,
        .phase = phase_names[key->phase],
        .device = key->device,
    };
}

static void store_row(struct db *db, int64_t source, const struct row *row) {
    const struct work *work = &row->work;
    const struct series series = series_of(&row->key);
    const struct counts counts = {
        .calls = (int64_t)row->calls,
        .flops = work->unknown & UNKNOWN_FLOPS ? (double)NAN : (double)work->flops,
        .bytes = work->unknown & UNKNOWN_BYTES ? (double)NAN : (double)work->bytes,
    };
    raise_counts(db, source, &series, counts);
}

static void store_kernel(struct db *db, int64_t source, const struct kernel_row *row) {
    const struct series series = {
        .kind = SERIES_KERNEL,
        .op = row->op,
        .context = row->context,
        .op_class = op_class_names[row->op_class],
        .dtype = dtype_names[row->dtype],
        .to_dtype = dtype_names[row->kernel_dtype],
        .phase = phase_names[row->phase],
        .device = row->device,
        .kernel = row->kernel,
        .family = row->family,
        .tensor_core = tensor_core_names[row->tensor_core],
    };
    raise_counts(db, source, &series,
                 (struct counts){.calls = (int64_t)row->kernels, .gpu_ns = (int64_t)row->time_ns});
}

static void store_site(struct db *db, int64_t source, const struct site *site) {
    const struct series series = series_of(&site->key);
    const int64_t row = series_key(db, &series), place = site_key(db, site);
    for (int64_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
        const struct sampled *sampled = &site->samples[kind];
        if (sampled->calls)
            db_run(db,
                   "INSERT INTO source_samples VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                   " SET calls = excluded.calls, flops = max(flops, excluded.flops),"
                   " bytes = max(bytes, excluded.bytes) WHERE excluded.calls > calls",
                   "iiiiidd", source, row, place, kind, (int64_t)sampled->calls, sampled->flops,
                   sampled->bytes);
    }
}

static void mark_changed(struct store *store, int64_t run) {
    const int64_t *runs = (const int64_t *)store->changed_runs.data;
    for (size_t i = 0; i < store->changed_runs.size / sizeof run; i++)
        if (runs[i] == run)
            return;
    buffer_append(&store->changed_runs, &run, sizeof run);
}

static int apply(struct store *store, const struct wire_report *report, enum report_origin origin,
                 struct error *error) {
    struct db *db = &store->db;
    struct source_keys keys;
    int result = find_source(db, &report->source, origin, &keys);
    if (result)
        return result;
    update_source(db, &report->source, origin, keys.source);
    if (keys.is_new && report->source.role == ROLE_LAUNCH)
        describe_run(db, report, keys.run);
    for (size_t i = 0; !result && i < report->note_count; i++)
        result = store_note(db, &report->source, keys, report->notes[i], error);
    for (size_t i = 0; !result && i < report->row_count; i++)
        store_row(db, keys.source, &report->rows[i]);
    for (size_t i = 0; !result && i < report->kernel_count; i++)
        store_kernel(db, keys.source, &report->kernels[i]);
    for (size_t i = 0; !result && i < report->site_count; i++)
        store_site(db, keys.source, &report->sites[i]);
    if (!result && !db->result)
        mark_changed(store, join_runs(db, keys.run, report));
    return result;
}

void store_begin(struct store *store) {
    buffer_clear(&store->changed_runs);
    db_begin(&store->db);
}

int store_report(struct store *store, const struct buffer *message, enum report_origin origin,
                 struct error *error) {
    struct db *db = &store->db;
    struct wire_report report;
    int result = wire_decode_report(message, &report, error);
    if (result)
        return result;
    db_run(db, "SAVEPOINT report", "");
    result = apply(store, &report, report.source.replayed ? FROM_JOURNAL : origin, error);
    if (db->result)
        result = fail(error, -db->result, "%s", db->error.text);
    if (result == -EBADMSG) {
        /* This report's own fault, such as a sum beyond 64 bits. The others can still commit. */
        db->result = 0;
        db_run(db, "ROLLBACK TO report", "");
    }
    db_run(db, "RELEASE report", "");
    wire_report_free(&report);
    return result;
}

int store_commit(struct store *store, struct error *error) {
    struct db *db = &store->db;
    const int64_t *runs = (const int64_t *)store->changed_runs.data;
    for (size_t i = 0; i < store->changed_runs.size / sizeof *runs; i++)
        if (db_run(db, "SELECT 1 FROM runs WHERE key = ?", "i", runs[i]) > 0) /* not merged away */
            rollup_run(db, runs[i]);
    if (store->changed_runs.failed && !db->result)
        db->result = fail(&db->error, EIO, "out of memory");
    return db_end(db, error) ? -EIO : 0;
}

void store_close(struct store *store) {
    db_close(&store->db);
    buffer_free(&store->changed_runs);
}
