#include "daemon/store/rollup.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/model/notes.h"
#include "common/run/run.h"
#include "daemon/query/process_steps.h"
#include "daemon/query/run_sums.h"
#include "daemon/store/count_writer.h"
#include "daemon/store/metrics_counters.h"
#include "daemon/store/stored_health.h"

struct census {
    int64_t processes, running, exited, silent, ranks, world_size, dropped_calls;
};

struct outcome {
    enum run_status status;
    int64_t exit_code, exit_signal;
};

static struct census count_processes(struct db *db, int64_t run) {
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT total(processes), total(state = 'running'), total(state = 'exited'),"
                 " total(state = 'silent'),"
                 " max(count(DISTINCT rank), count(*) > 0), max(world_size), total(dropped_calls)"
                 " FROM sources WHERE run = ? AND role = 'process'",
                 "i", run);
    if (!db_next(db, row))
        return (struct census){0};
    return (struct census){db_integer(row, 0), db_integer(row, 1), db_integer(row, 2),
                           db_integer(row, 3), db_integer(row, 4), db_integer(row, 5),
                           db_integer(row, 6)};
}

static enum run_status launch_status(bool wrapper_runs, const struct outcome *launch,
                                     const struct census *census) {
    if (launch->exit_signal > 0)
        return RUN_KILLED;
    if (launch->exit_code >= 0)
        return launch->exit_code ? RUN_FAILED : RUN_FINISHED;
    /* A job goes on when only its wrapper is killed. */
    return wrapper_runs || census->running ? RUN_RUNNING : RUN_LOST;
}

/* Data workers may end unheard, so only a trainer or a whole rank that is silent loses the run. */
static bool has_lost_work(struct db *db, int64_t run) {
    return db_run(db,
                  "SELECT 1 FROM sources WHERE run = ? AND role = 'process' GROUP BY rank"
                  " HAVING max(state = 'silent') AND (NOT max(state = 'exited')"
                  " OR max(state = 'silent' AND steps > 0))",
                  "i", run) > 0;
}

static enum run_status unlaunched_status(struct db *db, int64_t run, const struct census *census) {
    if (census->running)
        return RUN_RUNNING;
    return !census->exited || (census->silent && has_lost_work(db, run)) ? RUN_LOST : RUN_FINISHED;
}

static struct outcome find_outcome(struct db *db, int64_t run, const struct census *census) {
    /* A restarted rank's launch replaces the earlier one. */
    sqlite3_stmt *launch =
        db_query(db,
                 "SELECT state = 'running', exit_code, exit_signal FROM sources AS this"
                 " WHERE run = ?1 AND role = 'launch' AND NOT EXISTS (SELECT 1 FROM sources"
                 "  WHERE run = ?1 AND role = 'launch' AND rank = this.rank"
                 "  AND started_ms > this.started_ms) ORDER BY updated_ms",
                 "i", run);
    struct outcome outcome = {RUN_STATUS_COUNT, -1, -1};
    while (db_next(db, launch)) {
        struct outcome own = {.exit_code = db_integer(launch, 1),
                              .exit_signal = db_integer(launch, 2)};
        own.status = launch_status(db_integer(launch, 0) == 1, &own, census);
        if (own.status < outcome.status)
            outcome = own;
    }
    if (outcome.status == RUN_STATUS_COUNT)
        outcome.status = unlaunched_status(db, run, census);
    return outcome;
}

/* With compiled code about, backward passes that no update follows point to a compiled optimizer.
 */
static bool steps_are_doubtful(struct db *db, int64_t run) {
    return db_run(db,
                  "SELECT 1 FROM blind_spots JOIN sources USING (run)"
                  " WHERE run = ? AND kind = '" BLIND_COMPILED "' AND updates_missing LIMIT 1",
                  "i", run) > 0;
}

/* Ranks take the same steps, so the longest counts. */
static int64_t count_steps(struct db *db, int64_t run, enum counted_steps counted) {
    int64_t most = -1;
    for (struct process_steps each = process_steps_start(db, run, counted, EVERY_RANK);
         process_steps_next(&each);)
        most = each.before + each.own > most ? each.before + each.own : most;
    return most;
}

static void refresh_tensor_cores(struct db *db, int64_t run) {
    db_run(db,
           "UPDATE runs SET gpu_tensor_core ="
           " (SELECT total(time_ns * (tensor_core = 'yes')) / total(time_ns)"
           "  FROM run_counts CROSS JOIN series ON series.key = series"
           "  WHERE run = ?1 AND kind = 'kernel' AND basis_includes('gpu_time', class))"
           " WHERE key = ?1 AND EXISTS (SELECT 1 FROM run_totals WHERE run = ?1 AND gpu_ns > 0)",
           "i", run);
}

void rollup_totals(struct db *db, int64_t run) {
    db_run(db, "DELETE FROM run_totals WHERE run = ?", "i", run);
    db_run(db,
           "INSERT INTO run_totals SELECT ?1, class, iif(kind = 'op', dtype, to_dtype),"
           " phase, device, " IS_UNWEIGHED ", total(iif(kind = 'op', calls, 0)),"
           " " KNOWN_FLOPS ", " KNOWN_BYTES
           ", total(iif(kind = 'op', 0, time_ns)), total(iif(kind = 'op', time_ns, 0))"
           " FROM run_counts CROSS JOIN series ON series.key = series"
           " WHERE run = ?1 AND kind IN ('op', 'kernel') GROUP BY 2, 3, 4, 5, 6",
           "i", run);
    refresh_tensor_cores(db, run);
}

/* A job may load two frameworks. Calls are summed only then, as that reads every rank's rows. */
static void refresh_framework(struct db *db, int64_t run) {
    db_run(db,
           "WITH own AS (SELECT key, framework, framework_version FROM sources"
           "  WHERE run = ?1 AND role = 'process' AND framework IS NOT NULL)"
           " UPDATE runs SET (framework, framework_version) = (SELECT framework, framework_version"
           "  FROM own ORDER BY CASE WHEN (SELECT count(*) > 1 FROM"
           "   (SELECT DISTINCT framework, framework_version FROM own))"
           "  THEN (SELECT total(calls) FROM source_counts CROSS JOIN series ON series.key = series"
           "   WHERE source = own.key AND kind = 'op') END DESC, key LIMIT 1) WHERE key = ?1",
           "i", run);
}

/* Of several autocast dtypes, the one that did the most work is the run's. */
static void refresh_amp(struct db *db, int64_t run) {
    db_run(db,
           "UPDATE runs SET"
           " amp_dtype = (SELECT used FROM (SELECT substr(key, length('" NOTE_AUTOCAST_PREFIX
           "') + 1) AS used FROM notes WHERE run = ?1 AND key GLOB '" NOTE_AUTOCAST_PREFIX "*')"
           "  LEFT JOIN run_totals ON run = ?1 AND dtype = used GROUP BY used"
           "  ORDER BY total(flops) DESC, total(calls) DESC LIMIT 1),"
           " amp_level = (SELECT column1 FROM (VALUES ('O0', 0), ('OD', 1), ('O1', 2), ('O2', 3))"
           "  CROSS JOIN notes ON run = ?1 AND key = '" NOTE_AMP_LEVEL_PREFIX "' || column1"
           "  ORDER BY column2 DESC LIMIT 1)"
           " WHERE key = ?1",
           "i", run);
}

/* A rank's overhead is that of the process that measured longest: its trainer, not a data worker.
 * The ranks wait for each other, so the worst one's is the run's. */
static void refresh_overhead(struct db *db, int64_t run) {
    db_run(db,
           "UPDATE runs SET"
           " sampled = EXISTS (SELECT 1 FROM notes WHERE run = ?1 AND key = '" NOTE_SAMPLED "'),"
           " overhead = (SELECT min(max(1.0 * overhead_ns / measured), 1.0) FROM"
           "  (SELECT overhead_ns, max(measured_ns) AS measured FROM sources"
           "   WHERE run = ?1 AND role = 'process' AND measured_ns > 0 GROUP BY rank))"
           " WHERE key = ?1",
           "i", run);
}

static void refresh_noted_facts(struct db *db, int64_t run) {
    db_run(db,
           "UPDATE runs SET hardware = (SELECT value FROM notes WHERE run = ?1 AND key = "
           "'" NOTE_HARDWARE "'),"
           " reasons_version = (SELECT max(CAST(value AS INTEGER), 0) FROM notes"
           " WHERE run = ?1 AND key = '" NOTE_REASONS_VERSION "') WHERE key = ?1",
           "i", run);
}

static void refresh_gpu(struct db *db, int64_t run) {
    db_run(
        db,
        "UPDATE runs SET"
        " gpu_estimated = EXISTS (SELECT 1 FROM notes WHERE run = ?1 AND key = '" NOTE_GPU_ESTIMATED
        "'),"
        " (gpu_traced_share, gpu_dropped, gpu_untimed, has_gpu) = (SELECT"
        "  min(total(traced_ms) / total(gpu_wall_ms), 1), CAST(total(dropped_kernels) AS INTEGER),"
        "  CAST(total(untimed_kernels) AS INTEGER), total(dropped_kernels + untimed_kernels) > 0"
        "  OR EXISTS (SELECT 1 FROM run_totals WHERE run = ?1 AND gpu_ns > 0)"
        "  FROM sources WHERE run = ?1)"
        " WHERE key = ?1",
        "i", run);
    /* A process says why it traces nothing only once it uses CUDA. */
    db_run(db,
           "UPDATE runs SET gpu_note = coalesce("
           " (SELECT value FROM notes WHERE run = ?1 AND key = '" NOTE_GPU "'),"
           " CASE WHEN has_gpu OR NOT processes OR status = 'running' THEN NULL"
           " WHEN gpu_traced_share IS NULL THEN 'no op ran on a CUDA device'"
           " ELSE 'no kernel was launched while ampprof traced' END) WHERE key = ?1",
           "i", run);
}

void rollup_add_blind_spot(struct db *db, int64_t run, const char *kind, const char *detail) {
    db_run(db, "INSERT OR IGNORE INTO blind_spots VALUES (?, ?, ?)", "itt", run, kind, detail);
}

static void add_noted_blind_spots(struct db *db, int64_t run) {
    sqlite3_stmt *note = db_query(
        db, "SELECT key, value FROM notes WHERE run = ? AND key GLOB '" NOTE_BLIND_PREFIX "*'", "i",
        run);
    while (db_next(db, note)) {
        char kind[64];
        const char *rest = db_text(note, 0) + strlen(NOTE_BLIND_PREFIX);
        snprintf(kind, sizeof kind, "%.*s", (int)strspn(rest, "abcdefghijklmnopqrstuvwxyz-"), rest);
        rollup_add_blind_spot(db, run, kind, db_text(note, 1));
    }
}

static void refresh_blind_spots(struct db *db, int64_t run, const struct census *census,
                                bool ended) {
    char detail[160];
    db_run(db, "DELETE FROM blind_spots WHERE run = ?", "i", run);
    add_noted_blind_spots(db, run);
    if (census->dropped_calls > 0) {
        snprintf(detail, sizeof detail,
                 "%lld calls are not counted: a process ran more kinds of op than its table holds",
                 (long long)census->dropped_calls);
        rollup_add_blind_spot(db, run, BLIND_OVERFLOW, detail);
    }
    if (db_run(db, "SELECT overflowed FROM runs WHERE key = ?", "i", run) > 0) {
        snprintf(detail, sizeof detail,
                 "some ops are not counted: the run has more than %d kinds of op and kernel",
                 RUN_SERIES_MAX);
        rollup_add_blind_spot(db, run, BLIND_OVERFLOW, detail);
    }
    if (census->silent) {
        snprintf(detail, sizeof detail,
                 "%lld of its processes stopped reporting, so their later work is missing until "
                 "they report again or their journals are imported",
                 (long long)census->silent);
        rollup_add_blind_spot(db, run, BLIND_LOST_COUNTS, detail);
    }
    if (!ended)
        return;
    if (!census->processes && !run_is_blind_to(db, run, BLIND_NOT_ATTACHED))
        rollup_add_blind_spot(db, run, BLIND_NOT_ATTACHED,
                              "nothing attached: no process of the job loaded PyTorch or "
                              "PaddlePaddle under the shim");
    if (census->processes && census->world_size > census->ranks) {
        snprintf(detail, sizeof detail, "only %lld of the job's %lld ranks reported to this run",
                 (long long)census->ranks, (long long)census->world_size);
        rollup_add_blind_spot(db, run, BLIND_MISSING_RANKS, detail);
    }
    /* A process with no journal that dies before its first report leaves no trace at all, so a
     * wrapper that had no room for one is warning enough. */
    db_run(db,
           "INSERT OR IGNORE INTO blind_spots SELECT ?1, '" BLIND_LOST_COUNTS "',"
           " 'a process that did not exit normally may have lost counts: ' || unjournaled"
           " FROM sources WHERE run = ?1 AND unjournaled IS NOT NULL"
           " AND (role = 'launch' OR state != 'exited') LIMIT 1",
           "i", run);
}

/* Light kernels that were not seen change no verdict beside products in low precision. Without any
 * such products, they may be the only low-precision work that the job has. */
static bool light_kernels_matter(struct db *db, int64_t run) {
    if (!run_is_blind_to(db, run, BLIND_LIGHT_KERNELS))
        return false;
    struct coverage work = {0};
    run_add_totals(db, run, ALL_WORK, &work);
    return !coverage_has_low_products(&work);
}

/* A clock that was wrong may have been set meanwhile, so its source ended when it was last heard.
 * received_ms always rises, because it also tells whether a run has changed. */
static void refresh_times(struct db *db, int64_t run) {
    db_run(db,
           "UPDATE runs SET received_ms = max(coalesce(received_ms, 0) + 1, ?2),"
           " (stated_start_ms, stated_end_ms, started_ms, ended_ms) = (SELECT min(started_ms),"
           "  iif(status = 'running', NULL, max(updated_ms)),"
           "  min(runs.started_ms, max(min(started_ms - ahead_ms), 0)), iif(status = 'running',"
           "  NULL, max(iif(ahead_ms, heard_ms, min(updated_ms, heard_ms))))"
           "  FROM sources WHERE run = ?1) WHERE key = ?1",
           "ii", run, wall_ms());
}

void rollup_run(struct db *db, int64_t run) {
    struct census census = count_processes(db, run);
    struct outcome outcome = find_outcome(db, run, &census);
    /* The count writer has raised the totals. Summing them afresh at the end sheds its rounding. */
    if (outcome.status == RUN_RUNNING)
        refresh_tensor_cores(db, run);
    else
        rollup_totals(db, run);
    refresh_framework(db, run);
    refresh_amp(db, run);
    refresh_overhead(db, run);
    refresh_noted_facts(db, run);
    stored_health_sum_up(db, run, count_steps(db, run, SKIPPED_STEPS));
    refresh_blind_spots(db, run, &census, outcome.status != RUN_RUNNING);
    db_run(
        db,
        "UPDATE runs SET status = ?2, exit_code = ?3, exit_signal = ?4, steps = ?5,"
        " processes = ?6, ranks = ?7, world_size = ?8,"
        " complete = ?6 > 0 AND NOT EXISTS (SELECT 1 FROM blind_spots WHERE run = ?1"
        "  AND kind != '" BLIND_CUSTOM_OP "' AND (kind != '" BLIND_LIGHT_KERNELS "' OR ?9))"
        " WHERE key = ?1",
        "itnnniini", run, run_status_names[outcome.status], outcome.exit_code, outcome.exit_signal,
        steps_are_doubtful(db, run) ? (int64_t)-1 : count_steps(db, run, ALL_STEPS),
        census.processes, census.ranks, census.world_size, (int64_t)light_kernels_matter(db, run));
    refresh_times(db, run);
    refresh_gpu(db, run);
    work_counters_update(db, run);
}
