-- ampprof's database, version 1. Only the daemon writes it.
--
-- A released version of this file never changes: a later one is a script added to `migrations` in
-- daemon/db.c. Times are milliseconds since 1970, UTC. NULL means "not known", never zero.
-- FLOPs and bytes are REAL because they outgrow 64 bits; they are exact up to 2^53.

-- One job. The columns from `status` on are worked out from the tables below at each change.
CREATE TABLE runs (
    key               INTEGER PRIMARY KEY AUTOINCREMENT,
    id                TEXT NOT NULL UNIQUE,
    kind              TEXT NOT NULL DEFAULT 'live',    -- live, static or trace
    model             TEXT,                            -- NULL until a launch record arrives
    version           TEXT,
    name              TEXT,
    command           TEXT,                            -- with secrets masked
    host              TEXT,
    git_commit        TEXT,
    git_branch        TEXT,
    git_dirty         INTEGER,                         -- 0 or 1
    status            TEXT NOT NULL DEFAULT 'running', -- running, finished, failed, killed or lost
    exit_code         INTEGER,
    exit_signal       INTEGER,
    started_ms        INTEGER NOT NULL,
    ended_ms          INTEGER,
    steps             INTEGER,
    processes         INTEGER NOT NULL DEFAULT 0,      -- that loaded a framework
    ranks             INTEGER NOT NULL DEFAULT 0,
    framework         TEXT,
    framework_version TEXT,
    amp_dtype         TEXT,
    amp_level         TEXT,
    sampled           INTEGER NOT NULL DEFAULT 0,      -- 1 if the counts are scaled estimates
    complete          INTEGER NOT NULL DEFAULT 0       -- 0 if matmul work may be hidden
) STRICT;
CREATE INDEX runs_by_time ON runs (started_ms);
CREATE INDEX runs_by_model ON runs (model, started_ms);

CREATE TABLE tags (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
) STRICT, WITHOUT ROWID;

-- What processes said about their run. common/notes.h lists the keys.
CREATE TABLE notes (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE blind_spots (
    run    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind   TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, kind, detail)
) STRICT, WITHOUT ROWID;

-- The writer of one journal. It outlives its run, so that a late report is known and ignored.
CREATE TABLE sources (
    key           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    run           INTEGER REFERENCES runs ON DELETE SET NULL,
    role          TEXT NOT NULL,                   -- process or launch
    state         TEXT NOT NULL DEFAULT 'running', -- running, exited or vanished
    sequence      INTEGER NOT NULL DEFAULT 0,      -- of the last report that was applied
    host          TEXT,
    pid           INTEGER NOT NULL,
    rank          INTEGER,                         -- NULL is shown under the run's lowest rank
    world_size    INTEGER,
    started_ms    INTEGER NOT NULL,
    updated_ms    INTEGER NOT NULL DEFAULT 0,
    steps         INTEGER NOT NULL DEFAULT 0,
    updates_missing INTEGER NOT NULL DEFAULT 0,    -- 1: backward passes went on after its last step
    dropped_calls INTEGER NOT NULL DEFAULT 0,      -- ops that found no room in the journal
    unjournaled   TEXT,                            -- why its journal is only in memory
    exit_code     INTEGER,                         -- launches only
    exit_signal   INTEGER
) STRICT;
CREATE INDEX sources_by_run ON sources (run, role, rank);

-- The kinds of work that have ever been counted, shared by all runs.
CREATE TABLE series (
    key      INTEGER PRIMARY KEY,
    kind     TEXT NOT NULL, -- op or cast
    op       TEXT NOT NULL, -- '' for a cast
    module   TEXT NOT NULL, -- '' if not known
    class    TEXT NOT NULL,
    dtype    TEXT NOT NULL, -- for a cast, the source's
    to_dtype TEXT NOT NULL, -- '' for an op
    phase    TEXT NOT NULL,
    device   TEXT NOT NULL,
    UNIQUE (op, dtype, phase, device, module, to_dtype, class, kind)
) STRICT;

-- Each source's cumulative counts. A report replaces them, so it can be repeated.
CREATE TABLE source_counts (
    source INTEGER NOT NULL REFERENCES sources,
    series INTEGER NOT NULL,
    calls  INTEGER NOT NULL,
    flops  REAL,
    bytes  REAL,
    PRIMARY KEY (source, series)
) STRICT, WITHOUT ROWID;

-- Their sum for each run, kept by the two triggers, so that reading a run does not grow with its
-- ranks. NULL spreads through the sums: one unknown part makes the total unknown.
CREATE TABLE run_counts (
    run    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    series INTEGER NOT NULL,
    calls  INTEGER NOT NULL,
    flops  REAL,
    bytes  REAL,
    PRIMARY KEY (run, series)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER source_count_added AFTER INSERT ON source_counts BEGIN
    INSERT INTO run_counts
    SELECT run, new.series, new.calls, new.flops, new.bytes FROM sources WHERE key = new.source
    ON CONFLICT (run, series) DO UPDATE SET
        calls = calls + excluded.calls,
        flops = flops + excluded.flops,
        bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER source_count_raised AFTER UPDATE ON source_counts BEGIN
    UPDATE run_counts SET
        calls = calls + (new.calls - old.calls),
        flops = flops + (new.flops - old.flops),
        bytes = bytes + (new.bytes - old.bytes)
    WHERE run = (SELECT run FROM sources WHERE key = new.source) AND series = new.series;
END;

-- A run's ops without their names: all that coverage needs, in a few dozen rows.
CREATE TABLE run_totals (
    run    INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    class  TEXT NOT NULL,
    dtype  TEXT NOT NULL,
    phase  TEXT NOT NULL,
    device TEXT NOT NULL,
    calls  REAL NOT NULL,
    flops  REAL,
    bytes  REAL,
    PRIMARY KEY (run, class, dtype, phase, device)
) STRICT, WITHOUT ROWID;
