#include "daemon/join.h"

#include <stdio.h>
#include <string.h>

#include "common/notes.h"
#include "common/text.h"

/* Two runs that both still run overlap, whatever their hosts' clocks say. */
static const char find_partner[] =
    "WITH spans AS (SELECT run, min(started_ms) AS began,"
    "  iif(max(state = 'running'), 0x7FFFFFFFFFFFFFFF, max(updated_ms)) AS ended FROM sources"
    "  WHERE run IN (SELECT run FROM candidates UNION ALL SELECT ?2) GROUP BY run),"
    " candidates AS (SELECT DISTINCT run FROM run_members WHERE job = ?1 AND run != ?2"
    "  EXCEPT SELECT run FROM run_members WHERE job = ?1"
    "  AND rank IN (SELECT rank FROM run_members WHERE job = ?1 AND run = ?2))"
    " SELECT other.run FROM spans AS own, spans AS other"
    " WHERE EXISTS (SELECT 1 FROM candidates) AND own.run = ?2 AND other.run != ?2"
    " AND (?3 OR (other.ended >= own.began AND own.ended >= other.began))"
    " ORDER BY abs(other.began - own.began) LIMIT 1";

int64_t join_note(struct db *db, int64_t run, const char *value) {
    char number[16];
    int64_t rank;
    const char *job = strchr(value, ' ');
    if (!job)
        return -1;
    snprintf(number, sizeof number, "%.*s", (int)(job++ - value), value);
    if (text_to_number(number, INT32_MAX, &rank))
        return -1;
    db_run(db, "INSERT OR IGNORE INTO run_members VALUES (?, ?, ?)", "tii", job, run, rank);
    /* Slurm never gives a key again, and a step's tasks need not wait for each other. */
    return db_run(db, find_partner, "tii", job, run,
                  (int64_t)text_starts_with(job, JOB_SLURM_PREFIX));
}
