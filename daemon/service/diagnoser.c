#include "daemon/service/diagnoser.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/id.h"
#include "daemon/base/log.h"
#include "daemon/query/diagnosis_tables.h"

enum { PAUSE_MS = 50, RETRY_MS = 5000 };

#define PENDING                                                                                    \
    "SELECT run FROM pending_runs CROSS JOIN runs ON key = run WHERE NOT has_failed AND "

static const struct lane {
    const char *next_run;
    double time_share; /* in the long run */
    double burst_ms;   /* after a rest */
} lanes[LANE_COUNT] = {
    [LANE_ENDED] = {PENDING "turn > 0 AND status != 'running' ORDER BY turn DESC", 0.2, 1000},
    /* These are pending again with their next report. */
    [LANE_RUNNING] = {PENDING "turn > 0 AND status = 'running' ORDER BY turn", 0.01, 100},
    [LANE_NEW_RULES] = {PENDING "turn < 0 ORDER BY turn", 0.5, 250},
};

/* Tells builds apart, and unlike a version number no release can forget to change it. A program
 * that cannot read itself is new at each start. */
static int64_t hash_own_program(void) {
    FILE *program = fopen("/proc/self/exe", "rbe");
    if (!program)
        return wall_ms();
    uint64_t hash = ID_HASH_START, words[512];
    for (size_t count; (count = fread(words, sizeof *words, COUNT_OF(words), program));)
        for (size_t i = 0; i < count; i++)
            hash = (hash ^ hash >> 32 ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    fclose(program);
    return (int64_t)hash;
}

static void note_failure(struct diagnoser *diagnoser, const char *why) {
    if (log_is_due(++diagnoser->failures))
        log_line("cannot bring the tables of findings and modules up to date: %s", why);
}

static int adopt_database(struct diagnoser *diagnoser, struct db *db, struct error *error) {
    if (db_run(db, "SELECT 1 FROM diagnosed_by WHERE program_hash = ?", "i",
               diagnoser->program_hash) < 0) {
        db_begin(db);
        db_script(db, "UPDATE pending_runs SET has_failed = 0; DELETE FROM diagnosed_by;"
                      "INSERT OR IGNORE INTO pending_runs (turn, run) SELECT -key, key FROM runs");
        db_run(db, "INSERT INTO diagnosed_by VALUES (?)", "i", diagnoser->program_hash);
    }
    int result = db_end(db, error);
    diagnoser->has_adopted = !result;
    return result;
}

void diagnoser_open(struct diagnoser *diagnoser, struct db *db) {
    diagnoser->program_hash = hash_own_program();
    adopt_database(diagnoser, db, NULL); /* diagnoser_work tries again */
}

/* A run that is itself at fault is set aside, so that it does not hold up the others. */
static int diagnose(struct diagnoser *diagnoser, struct db *db, int64_t key, struct error *error) {
    struct run run;
    db_begin(db);
    bool has_begun = !db->result;
    diagnosis_work_out(db, key, &run);
    bool is_unreadable = has_begun && db->result;
    diagnosis_save(db, key, &run);
    run_free(&run);
    int result = db_end(db, error);
    if (!is_unreadable && result != -EBADMSG)
        return result;
    note_failure(diagnoser, error->text);
    db_begin(db);
    db_run(db, "UPDATE pending_runs SET has_failed = 1 WHERE run = ?", "i", key);
    return db_end(db, error);
}

/* Returns the number of runs that it has done, or an error. */
static int work_on_lane(struct diagnoser *diagnoser, struct db *db, size_t number,
                        struct error *error) {
    const struct lane *lane = &lanes[number];
    double *spent_ms = &diagnoser->spent_ms[number];
    int done = 0;
    for (int64_t key; (key = db_run(db, lane->next_run, "")) >= 0; done++) {
        if (*spent_ms >= lane->burst_ms) {
            int64_t wait_ms = (int64_t)((*spent_ms - lane->burst_ms) / lane->time_share) + PAUSE_MS;
            diagnoser->wait_ms = MIN(diagnoser->wait_ms, wait_ms);
            break;
        }
        const int64_t before_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
        int result = diagnose(diagnoser, db, key, error);
        *spent_ms += (double)(clock_ms(CLOCK_THREAD_CPUTIME_ID) - before_ms);
        if (result)
            return result;
    }
    int result = db_end(db, error);
    return result ? result : done;
}

bool diagnoser_work(struct diagnoser *diagnoser, struct db *db) {
    struct error error;
    const int64_t now_ms = steady_ms();
    for (size_t i = 0; i < LANE_COUNT; i++) {
        double earned_ms = (double)(now_ms - diagnoser->earned_until_ms) * lanes[i].time_share;
        diagnoser->spent_ms[i] = fmax(diagnoser->spent_ms[i] - earned_ms, 0);
    }
    diagnoser->earned_until_ms = now_ms;
    diagnoser->wait_ms = DIAGNOSER_IDLE;
    bool has_written = false;
    int result = diagnoser->has_adopted ? 0 : adopt_database(diagnoser, db, &error);
    for (size_t i = 0; result >= 0 && i < LANE_COUNT; i++) {
        result = work_on_lane(diagnoser, db, i, &error);
        has_written |= result > 0;
    }
    if (result < 0) {
        note_failure(diagnoser, error.text);
        diagnoser->wait_ms = RETRY_MS;
    }
    return has_written;
}
