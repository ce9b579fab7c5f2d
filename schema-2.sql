-- Takes ampprof's database from version 1, in schema.sql, to version 2.

-- A host's clock may be wrong, so a run's started_ms and ended_ms, which give it its place and its
-- age, are now by the daemon's clock. What is shown are the times that the run itself states.
ALTER TABLE runs ADD COLUMN stated_start_ms INTEGER;
ALTER TABLE runs ADD COLUMN stated_end_ms INTEGER;
ALTER TABLE runs ADD COLUMN received_ms INTEGER; -- when its document or its last report was stored
ALTER TABLE sources ADD COLUMN ahead_ms INTEGER NOT NULL DEFAULT 0; -- its clock, less the daemon's

-- Which rules gave the run's work its reasons. It is NULL for those of ampprof 0.1.0.
ALTER TABLE runs ADD COLUMN reasons_version INTEGER;

-- The id of the launch whose end was stored last, or NULL if its wrapper did not tell it itself.
ALTER TABLE runs ADD COLUMN last_launch TEXT;

-- A source's health_numbers (common/model/health.h), and the `health` that they give its run.
ALTER TABLE sources ADD COLUMN probed_steps INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN first_non_finite_step INTEGER;
ALTER TABLE sources ADD COLUMN losses INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN non_finite_losses INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN scaler_steps INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN skipped_steps INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN stalled_step INTEGER;
ALTER TABLE sources ADD COLUMN loss_scale REAL;
ALTER TABLE sources ADD COLUMN updates INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN lost_updates INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN gradients INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN underflows INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN loss_scale REAL;
ALTER TABLE runs ADD COLUMN skipped_steps INTEGER;
ALTER TABLE runs ADD COLUMN first_non_finite_step INTEGER;
ALTER TABLE runs ADD COLUMN lost_updates REAL;
ALTER TABLE runs ADD COLUMN underflow REAL;
ALTER TABLE runs ADD COLUMN probed_steps INTEGER;

CREATE VIEW v_health AS
SELECT id AS run_id, loss_scale, skipped_steps, first_non_finite_step, lost_updates, underflow,
    probed_steps
FROM runs;

-- What a step's time depends on, in words; and what a process's model takes, as in NOTE_MEMORY.
ALTER TABLE runs ADD COLUMN hardware TEXT;
ALTER TABLE sources ADD COLUMN memory TEXT;

-- A source's slots, each a struct step_mark of 64 bytes, little-endian: common/model/step_marks.h.
CREATE TABLE packed_marks (
    source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    marks  BLOB NOT NULL
) STRICT;
ALTER TABLE sources ADD COLUMN landmarks BLOB; -- a few of them again: daemon/db/stored_marks.h

-- Ops have a time too, here and in packed_counts. It is 0 if it is not known.
ALTER TABLE run_counts RENAME COLUMN gpu_ns TO time_ns;

-- Each site_fact of common/model/row.h: the earliest step, and the most bytes of any process.
ALTER TABLE run_samples ADD COLUMN first_step INTEGER;
ALTER TABLE run_samples ADD COLUMN saved_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run_samples ADD COLUMN copied_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run_samples ADD COLUMN result_bytes INTEGER NOT NULL DEFAULT 0;
DROP TRIGGER source_sample_added;
CREATE TRIGGER source_sample_added AFTER INSERT ON source_samples BEGIN
    INSERT INTO run_samples (run, series, site, kind, calls, flops, bytes)
    SELECT run, new.series, new.site, new.kind, new.calls, new.flops, new.bytes FROM sources
    WHERE key = new.source
    ON CONFLICT (run, series, site, kind) DO UPDATE SET
        calls = calls + excluded.calls,
        flops = flops + excluded.flops,
        bytes = bytes + excluded.bytes;
END;

-- A site gains `caller`: FILE:LINE of the user's own code, where `file` is a library's.
CREATE TABLE sites_2 (
    key          INTEGER PRIMARY KEY,
    module       TEXT NOT NULL,
    reason       TEXT NOT NULL,
    cause_op     TEXT NOT NULL,
    cause_module TEXT NOT NULL,
    file         TEXT NOT NULL,
    line         INTEGER NOT NULL,
    detail       INTEGER NOT NULL,
    caller       TEXT NOT NULL,
    UNIQUE (module, line, cause_module, cause_op, reason, detail, file, caller)
) STRICT;
INSERT INTO sites_2 SELECT *, '' FROM sites;
DROP TABLE sites;
ALTER TABLE sites_2 RENAME TO sites;

-- One row. See daemon/service/upkeep.c.
CREATE TABLE retention (
    since_ms    INTEGER,          -- when a daemon first had a retention
    believed_ms INTEGER NOT NULL, -- the time that retention goes by
    doubted_ms  INTEGER           -- a later reading of the clock that is not believed yet
) STRICT;
INSERT INTO retention (believed_ms)
VALUES (CAST(round((julianday() - 2440587.5) * 86400000) AS INTEGER));

-- The runs that were copied from the fall-back folder, each with its received_ms there.
CREATE TABLE merged_runs (
    id          TEXT PRIMARY KEY,
    received_ms INTEGER
) STRICT, WITHOUT ROWID;

UPDATE runs SET stated_start_ms = started_ms, stated_end_ms = ended_ms,
    received_ms = (SELECT nullif(max(heard_ms), 0) FROM sources WHERE run = runs.key);

UPDATE sources SET ahead_ms = updated_ms - heard_ms WHERE processes = 1 AND updated_ms > heard_ms;
UPDATE runs SET ended_ms = min(ended_ms, received_ms),
    started_ms = min(received_ms,
        (SELECT min(started_ms - ahead_ms) FROM sources WHERE run = runs.key))
WHERE received_ms IS NOT NULL;

-- Version 1 did not note when a run was imported, but that was before any later run was heard
-- from. One whose date is after that goes before all that came after it. Nor is it put at the
-- present, where it would pass a job that is just starting this daemon.
WITH bounds AS MATERIALIZED (
    SELECT key, started_ms, min(started_ms) OVER later AS next_ms,
        min(coalesce(min(received_ms) OVER later, believed_ms), believed_ms) AS stored_by_ms
    FROM runs, retention WINDOW later AS (ORDER BY key DESC))
UPDATE runs SET started_ms = min(next_ms,
    (SELECT coalesce(max(started_ms), 0) FROM bounds WHERE started_ms <= stored_by_ms))
FROM bounds WHERE runs.key = bounds.key AND bounds.started_ms > stored_by_ms;
UPDATE runs SET ended_ms = min(max(coalesce(ended_ms, 0), stated_start_ms),
    max(believed_ms, (SELECT coalesce(max(received_ms), 0) FROM runs)))
FROM retention WHERE imported;

-- Runs that were stored while the daemon's own clock was ahead make way for a new one, and for the
-- minute before it, in which its other processes may turn out to have started. A clock that says a
-- year before 2025 was never set, and proves nothing.
CREATE TRIGGER clock_went_back AFTER INSERT ON runs WHEN new.received_ms > 1735689600000 BEGIN
    UPDATE runs SET started_ms = max(new.started_ms, new.received_ms - 86400000) - 60000
    WHERE started_ms > new.received_ms + 1000;
END;

DROP VIEW v_runs;
CREATE VIEW v_runs AS
SELECT id AS run_id, kind, model, version, name, status, exit_code,
    strftime('%Y-%m-%dT%H:%M:%fZ', stated_start_ms / 1000.0, 'unixepoch') AS started,
    strftime('%Y-%m-%dT%H:%M:%fZ', stated_end_ms / 1000.0, 'unixepoch') AS ended,
    steps, ranks, framework, framework_version, amp_dtype, amp_level, git_commit, git_branch,
    git_dirty, host, command, complete, sampled, overhead, world_size, hardware
FROM runs;

-- Matmul, conv and attention calls whose FLOPs are not known are summed apart from the others.
DROP VIEW v_coverage;
CREATE TABLE run_totals_2 (
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    class     TEXT NOT NULL,
    dtype     TEXT NOT NULL, -- a kernel's time goes under its own dtype
    phase     TEXT NOT NULL,
    device    TEXT NOT NULL,
    unweighed INTEGER NOT NULL,
    calls     REAL NOT NULL,
    flops     REAL,
    bytes     REAL,
    gpu_ns    REAL NOT NULL, -- of kernels
    time_ns   REAL NOT NULL, -- of ops
    PRIMARY KEY (run, class, dtype, phase, device, unweighed)
) STRICT, WITHOUT ROWID;
INSERT INTO run_totals_2 SELECT run, class, iif(kind = 'op', dtype, to_dtype), phase, device,
    flops IS NULL AND class IN ('matmul', 'conv', 'attention'),
    total(iif(kind = 'op', calls, 0)), iif(count(flops) = count(*), total(flops), NULL),
    iif(count(bytes) = count(*), total(bytes), NULL), total(time_ns), 0
FROM run_counts JOIN series ON series.key = series
WHERE kind IN ('op', 'kernel') AND run IN
    (SELECT run FROM run_totals WHERE flops IS NULL AND class IN ('matmul', 'conv', 'attention'))
GROUP BY 1, 2, 3, 4, 5, 6;
INSERT INTO run_totals_2 SELECT run, class, dtype, phase, device, 0, calls, flops, bytes, gpu_ns, 0
FROM run_totals WHERE run NOT IN (SELECT run FROM run_totals_2);
DROP TABLE run_totals;
ALTER TABLE run_totals_2 RENAME TO run_totals;

DROP VIEW v_ops;
CREATE VIEW v_ops AS
SELECT id AS run_id, op, class, dtype, phase, device, sum(calls) AS calls,
    iif(count(flops) = count(*), total(flops), NULL) AS flops,
    iif(count(bytes) = count(*), total(bytes), NULL) AS bytes, sampled,
    nullif(total(time_ns), 0) AS time_ns
FROM runs JOIN run_counts ON run = runs.key JOIN series ON series.key = series
WHERE series.kind = 'op' GROUP BY id, op, class, dtype, phase, device,
    flops IS NULL AND class IN ('matmul', 'conv', 'attention');

-- The same rules as basis_includes in common/model/measure_by.h, and as coverage_total for time.
CREATE VIEW v_coverage AS
WITH bases (basis) AS (VALUES ('flops'), ('bytes'), ('calls'), ('gpu_time'), ('time')),
parts AS (
    SELECT key, id, sampled, basis, dtype,
        CASE basis WHEN 'flops' THEN coalesce(flops, 0) WHEN 'bytes' THEN bytes
            WHEN 'calls' THEN calls WHEN 'time' THEN time_ns ELSE gpu_ns END AS work
    FROM runs JOIN run_totals ON run = runs.key, bases
    WHERE CASE basis
        WHEN 'flops' THEN class IN ('matmul', 'conv', 'attention')
        WHEN 'gpu_time' THEN class != 'comm'
        WHEN 'time' THEN class != 'comm' AND (SELECT 2 * coalesce(
                total(flops * (time_ns > 0)) / total(flops),
                total(calls * (time_ns > 0)) / total(calls), 1) >= 1
            FROM run_totals WHERE run = runs.key AND class NOT IN ('cast', 'memory', 'view')
                AND (flops > 0 OR dtype IN ('fp64', 'fp32', 'tf32', 'bf16', 'fp16', 'fp8', 'fp4')))
        ELSE class NOT IN ('cast', 'memory', 'view')
            AND dtype IN ('fp64', 'fp32', 'tf32', 'bf16', 'fp16', 'fp8', 'fp4') END)
SELECT id AS run_id, basis,
    total(work * (dtype IN ('bf16', 'fp16', 'fp8', 'fp4'))) / total(work) AS low_precision,
    total(work * (dtype = 'fp16')) / total(work) AS fp16,
    total(work * (dtype = 'bf16')) / total(work) AS bf16,
    total(work * (dtype = 'fp32')) / total(work) AS fp32,
    total(work) AS work, sampled,
    (SELECT total(calls * unweighed) / total(calls) FROM run_totals
        WHERE run = parts.key AND class IN ('matmul', 'conv', 'attention')) AS unweighed
FROM parts GROUP BY id, basis HAVING count(work) = count(*) AND total(work) > 0;

-- What daemon/findings/ last made of each run, for the views below and for trends. These tables can
-- always be filled again from the others: see daemon/service/diagnoser.h.
CREATE TABLE diagnoses (
    run         INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    dtypes_hash INTEGER NOT NULL -- the sum of its modules'
) STRICT;

-- A column is filled from the field of its name, in common/run/run_fields.c.
CREATE TABLE run_findings (
    run            INTEGER NOT NULL REFERENCES diagnoses ON DELETE CASCADE,
    place          INTEGER NOT NULL, -- from 1
    reason         TEXT NOT NULL,
    kind           TEXT,
    op             TEXT,
    ops            TEXT NOT NULL,    -- a JSON array
    module         TEXT,
    modules        TEXT NOT NULL,    -- likewise
    file           TEXT,
    line           INTEGER,
    caller_file    TEXT,
    caller_line    INTEGER,
    basis          TEXT NOT NULL,
    share          REAL,
    dtype          TEXT,
    calls          INTEGER,
    flops          REAL,
    bytes          REAL,
    bytes_per_step REAL,
    first_step     INTEGER,
    time_share     REAL,
    memory_bytes   REAL,
    cause          TEXT NOT NULL,
    advice         TEXT NOT NULL,
    PRIMARY KEY (run, place)
) STRICT;

CREATE TABLE run_reasons (
    run    INTEGER NOT NULL REFERENCES diagnoses ON DELETE CASCADE,
    reason TEXT NOT NULL,
    class  TEXT NOT NULL,
    dtype  TEXT NOT NULL,
    calls  INTEGER NOT NULL,
    flops  REAL,
    bytes  REAL,
    time_ns REAL,
    PRIMARY KEY (run, reason, class, dtype)
) STRICT, WITHOUT ROWID;

CREATE TABLE run_modules (
    run           INTEGER NOT NULL REFERENCES diagnoses ON DELETE CASCADE,
    place         INTEGER NOT NULL,
    module        TEXT,
    dtypes_hash   INTEGER NOT NULL, -- of its name, and of its ops and their dtypes
    basis         TEXT,
    low_precision REAL,
    fp16          REAL,
    bf16          REAL,
    fp32          REAL,
    work          REAL,
    PRIMARY KEY (run, place)
) STRICT, WITHOUT ROWID;

CREATE TABLE run_module_counts (
    run    INTEGER NOT NULL REFERENCES diagnoses ON DELETE CASCADE,
    place  INTEGER NOT NULL, -- its module's
    series INTEGER NOT NULL,
    calls  INTEGER NOT NULL,
    flops  REAL,
    bytes  REAL,
    time_ns REAL,
    PRIMARY KEY (run, place, series)
) STRICT, WITHOUT ROWID;

-- At most one row: the daemon whose rules the diagnoses follow, but for the runs that are pending.
CREATE TABLE diagnosed_by (program_hash INTEGER NOT NULL) STRICT;

-- The runs whose diagnosis is missing or out of date. Those that have changed take the next turn.
-- The turn is negative for one that only waits for new rules, and is then minus its key.
CREATE TABLE pending_runs (
    turn       INTEGER PRIMARY KEY AUTOINCREMENT,
    run        INTEGER NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    has_failed INTEGER NOT NULL DEFAULT 0 -- it is not tried again until it or the rules change
) STRICT;

CREATE TRIGGER new_run_is_pending AFTER INSERT ON runs BEGIN
    INSERT INTO pending_runs (run) VALUES (new.key);
END;

CREATE TRIGGER changed_run_is_pending AFTER UPDATE OF received_ms ON runs BEGIN
    DELETE FROM pending_runs WHERE run = new.key AND (turn < 0 OR has_failed);
    INSERT INTO pending_runs (run) SELECT new.key
    WHERE NOT EXISTS (SELECT 1 FROM pending_runs WHERE run = new.key);
END;

CREATE VIEW v_findings AS
SELECT id AS run_id, place AS number, reason, run_findings.kind, op, ops, module, modules, file, line,
    caller_file, caller_line, basis, share, dtype, calls, flops, bytes, bytes_per_step, cause,
    advice, sampled, first_step, time_share, memory_bytes
FROM runs JOIN run_findings ON run = key;

CREATE VIEW v_modules AS
SELECT id AS run_id, module, basis, low_precision, fp16, bf16, fp32, work, sampled
FROM runs JOIN run_modules ON run = key;

CREATE VIEW v_module_ops AS
SELECT id AS run_id, module, op, class, dtype, phase, device, calls, flops, bytes, sampled, time_ns
FROM runs JOIN run_modules ON run_modules.run = runs.key JOIN run_module_counts USING (run, place)
JOIN series ON series.key = series;

CREATE VIEW v_pending_runs AS SELECT id AS run_id FROM runs JOIN pending_runs ON run = key;
