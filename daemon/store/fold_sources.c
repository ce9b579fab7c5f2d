#include "daemon/store/fold_sources.h"

#include "common/base/id.h"
#include "daemon/db/stored_counts.h"

/* The sources of run ?1 that may share a row with source ?2. One that took steps keeps its own,
 * because its times tell a restart from a process beside it. So does one whose loss was not finite.
 */
#define ALIKE                                                                                      \
    " FROM sources AS this CROSS JOIN sources AS other"                                            \
    " ON other.run = ?1 AND other.role = 'process' AND other.rank IS this.rank"                    \
    " WHERE this.key = ?2 AND other.steps = 0 AND other.state = this.state"                        \
    " AND other.non_finite_losses = 0"                                                             \
    " AND (other.host, other.world_size, other.framework, other.framework_version,"                \
    "  other.unjournaled, other.updates_missing) IS (this.host, this.world_size, this.framework,"  \
    "  this.framework_version, this.unjournaled, this.updates_missing)"

/* So few take little room, and a run of only a few processes can be read as it was. */
enum { ALIKE_KEPT = 3 };

static int64_t hash_of(const char *source_id) {
    return (int64_t)id_hash(ID_HASH_START, source_id);
}

static void remember(struct db *db, int64_t run, int64_t source) {
    sqlite3_stmt *row = db_query(db, "SELECT id FROM sources WHERE key = ?", "i", source);
    while (db_next(db, row))
        db_run(db, "INSERT OR IGNORE INTO folded_sources VALUES (?, ?)", "ii", run,
               hash_of(db_text(row, 0)));
}

static void fold_counts(struct db *db, int64_t keeper, int64_t source) {
    SCOPED(count_set) sums = {0}, parts = {0};
    source_counts_load(db, keeper, &sums);
    source_counts_load(db, source, &parts);
    BUFFER_EACH(const struct count_entry, part, parts.entries)
        source_counts_add(db, &sums, *part);
    source_counts_save(db, keeper, &sums);
}

static void fold(struct db *db, int64_t run, int64_t keeper, int64_t source) {
    remember(db, run, source);
    fold_counts(db, keeper, source);
    db_run(db,
           "UPDATE sources AS sum SET processes = sum.processes + part.processes,"
           " started_ms = min(sum.started_ms, part.started_ms),"
           " updated_ms = max(sum.updated_ms, part.updated_ms),"
           " dropped_calls = sum.dropped_calls + part.dropped_calls,"
           " traced_ms = sum.traced_ms + part.traced_ms,"
           " gpu_wall_ms = sum.gpu_wall_ms + part.gpu_wall_ms,"
           " dropped_kernels = sum.dropped_kernels + part.dropped_kernels,"
           " untimed_kernels = sum.untimed_kernels + part.untimed_kernels,"
           " probed_steps = max(sum.probed_steps, part.probed_steps),"
           " memory = coalesce(sum.memory, part.memory),"
           " overhead_ns = iif(part.measured_ns > sum.measured_ns, part.overhead_ns,"
           "  sum.overhead_ns), measured_ns = max(sum.measured_ns, part.measured_ns)"
           " FROM sources AS part WHERE sum.key = ?1 AND part.key = ?2",
           "ii", keeper, source);
    db_run(db, "DELETE FROM sources WHERE key = ?", "i", source);
}

void fold_sources_after(struct db *db, int64_t run, int64_t source) {
    /* A source's own samples serve only to tell what each of its reports adds to run_samples. */
    db_run(db, "DELETE FROM source_samples WHERE source = ?", "i", source);
    while (db_run(db, "SELECT count(*)" ALIKE, "ii", run, source) > ALIKE_KEPT) {
        sqlite3_stmt *oldest = db_query(db,
                                        "SELECT other.key" ALIKE " AND other.key != ?2"
                                        " ORDER BY other.processes DESC, other.key LIMIT 2",
                                        "ii", run, source);
        int64_t keeper = db_next(db, oldest) ? db_integer(oldest, 0) : -1;
        fold(db, run, keeper, db_first_integer(db, oldest));
    }
}

bool fold_sources_has_taken(struct db *db, int64_t run, const char *source_id) {
    return db_run(db, "SELECT 1 FROM folded_sources WHERE run = ? AND hash = ?", "ii", run,
                  hash_of(source_id)) > 0;
}
