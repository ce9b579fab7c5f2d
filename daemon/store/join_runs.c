#include "daemon/store/join_runs.h"

#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/format/journal.h"
#include "common/model/notes.h"
#include "daemon/db/series.h"
#include "daemon/store/rollup.h"

/* The tasks of a Slurm step need not wait for each other, and its key comes back only when the
 * cluster's job numbers start again. */
enum { SLURM_GAP_MS = 24 * 3600 * 1000, EAGER_REPORTS = 16, JOB_KEY_MAX = 64 };

/* A run was alive until its last report, and no longer for all we know: its host may have died.
 * Sources that still report can also be placed on the daemon's clock, whatever their own say. */
static const char find_partner[] =
    "WITH candidates AS (SELECT DISTINCT run FROM run_members WHERE job = ?1 AND run != ?2"
    "  EXCEPT SELECT run FROM run_members WHERE job = ?1"
    "  AND rank IN (SELECT rank FROM run_members WHERE job = ?1 AND run = ?2)),"
    " spans AS (SELECT run, min(started_ms) AS began, max(updated_ms) + ?3 AS ended,"
    "  min(iif(state = 'running', heard_ms - (updated_ms - started_ms), NULL)) AS began_here,"
    "  max(iif(state = 'running', heard_ms, NULL)) AS heard_here FROM sources"
    "  WHERE run IN (SELECT run FROM candidates UNION ALL SELECT ?2 FROM candidates) GROUP BY run)"
    " SELECT other.run FROM spans AS own, spans AS other WHERE own.run = ?2 AND other.run != ?2"
    " AND ((other.ended >= own.began AND own.ended >= other.began)"
    "  OR (other.heard_here > own.began_here AND own.heard_here > other.began_here))"
    " ORDER BY abs(other.began - own.began) LIMIT 1";

/* Run ?1 takes in run ?2. What is worked out from these tables follows at the commit. */
static const char *const merge_steps[] = {
    "UPDATE runs SET (" RUN_LABELS ") = (SELECT " RUN_LABELS " FROM runs WHERE key = ?2)"
    " WHERE key = ?1 AND model IS NULL",
    "INSERT OR IGNORE INTO tags SELECT ?1, key, value FROM tags WHERE run = ?2",
    "INSERT OR IGNORE INTO notes SELECT ?1, key, value FROM notes WHERE run = ?2",
    "UPDATE sources SET run = ?1 WHERE run = ?2",
    "INSERT INTO run_counts SELECT ?1, series, calls, flops, bytes, time_ns FROM run_counts"
    " WHERE run = ?2 ON CONFLICT DO UPDATE SET calls = calls + excluded.calls,"
    " flops = flops + excluded.flops, bytes = bytes + excluded.bytes,"
    " time_ns = time_ns + excluded.time_ns",
    "INSERT INTO run_samples SELECT ?1, series, site, kind, calls, flops, bytes, " SITE_FACT_COLUMNS
    " FROM run_samples"
    " WHERE run = ?2 ON CONFLICT DO UPDATE SET calls = calls + excluded.calls,"
    " flops = flops + excluded.flops, bytes = bytes + excluded.bytes," SITE_FACTS_MERGED,
    "INSERT INTO counted_work SELECT ?1, basis, dtype, work FROM counted_work WHERE run = ?2"
    " ON CONFLICT DO UPDATE SET work = work + excluded.work",
    "UPDATE OR IGNORE folded_sources SET run = ?1 WHERE run = ?2",
    "UPDATE runs SET overflowed = 1 WHERE key = ?1"
    " AND (SELECT overflowed FROM runs WHERE key = ?2)",
    "UPDATE runs SET last_launch = NULL WHERE key IN (?1, ?2)",
    "UPDATE OR IGNORE run_members SET run = ?1 WHERE run = ?2",
    "UPDATE run_aliases SET run = ?1 WHERE run = ?2",
    "INSERT OR REPLACE INTO run_aliases SELECT id, ?1 FROM runs WHERE key = ?2",
    "DELETE FROM runs WHERE key = ?2 AND key != ?1",
};

int64_t join_merge(struct db *db, int64_t one, int64_t other) {
    int64_t first = one < other ? one : other, second = one < other ? other : one;
    for (size_t i = 0; i < COUNT_OF(merge_steps); i++)
        db_run(db, merge_steps[i], "ii", first, second);
    rollup_totals(db, first);
    return first;
}

static void add_member(struct db *db, int64_t run, const char *note) {
    char number[16];
    int64_t rank;
    const char *job = strchr(note, ' ');
    if (!job || strlen(job) > JOB_KEY_MAX)
        return;
    snprintf(number, sizeof number, "%.*s", (int)(job++ - note), note);
    if (text_to_number(number, INT32_MAX, &rank) == 0)
        db_run(db, "INSERT OR IGNORE INTO run_members VALUES (?, ?, ?)", "tii", job, run, rank);
}

/* Replaces `job` with the run's next one. */
static bool next_job(struct db *db, int64_t run, char job[JOB_KEY_MAX]) {
    char last[JOB_KEY_MAX];
    memcpy(last, job, sizeof last);
    sqlite3_stmt *next =
        db_query(db, "SELECT job FROM run_members WHERE run = ? AND job > ? ORDER BY job LIMIT 1",
                 "it", run, last);
    if (!db_next(db, next))
        return false;
    snprintf(job, JOB_KEY_MAX, "%s", db_text(next, 0));
    sqlite3_reset(next);
    return true;
}

bool join_is_due(struct db *db, const struct wire_report *report) {
    const struct wire_source *source = &report->source;
    for (size_t i = 0; i < report->note_count; i++)
        if (strcmp(report->notes[i].key, NOTE_JOB) == 0)
            return true;
    /* Ever more rarely, as a rank may be missing for good. */
    bool tries_again = source->state != STATE_RUNNING || source->sequence <= EAGER_REPORTS ||
                       (source->sequence & (source->sequence - 1)) == 0;
    return tries_again &&
           db_run(db,
                  "SELECT 1 FROM runs WHERE key = (SELECT run FROM run_ids WHERE id = ?)"
                  " AND coalesce(ranks < world_size, 1)"
                  " AND EXISTS (SELECT 1 FROM run_members WHERE run = key)",
                  "t", source->run_id) > 0;
}

/* Both loops stop at what one journal can hold, as each turn costs a search. */
int64_t join_runs(struct db *db, int64_t run, const struct wire_report *report) {
    if (!join_is_due(db, report))
        return run;
    for (size_t i = 0; i < report->note_count && i < JOURNAL_NOTES; i++)
        if (strcmp(report->notes[i].key, NOTE_JOB) == 0)
            add_member(db, run, report->notes[i].value);
    char job[JOB_KEY_MAX] = "";
    for (int i = 0; i < JOURNAL_NOTES && next_job(db, run, job); i++) {
        int64_t gap_ms = text_starts_with(job, JOB_SLURM_PREFIX) ? SLURM_GAP_MS : 0;
        for (int64_t partner; (partner = db_run(db, find_partner, "tii", job, run, gap_ms)) >= 0;)
            run = join_merge(db, run, partner);
    }
    return run;
}
