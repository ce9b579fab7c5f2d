#include "shim/health/overflows.h"

#include <string.h>

#include "common/format/journal.h"
#include "shim/health/probes.h"
#include "shim/health/record.h"
#include "shim/processor/processor.h"
#include "shim/sparse_memory.h"
#include "shim/spread.h"

enum role { INPUT, RESULT };
enum { CHECKS_GRADIENTS = 1 }; /* a look's traits */
enum { TABLE_BITS = 15, FALSE_ALARMS_MAX = 2 };

struct origin {
    struct symptom symptom; /* its key has no name if the op was not seen */
    uint64_t serial;        /* lower is earlier */
    bool is_on_purpose;
};

struct entry {
    uint64_t key, step; /* in which the tensor was last seen with its flaw */
    struct origin origin;
};

/* Under the samples' lock. */
static struct overflows {
    struct entry *table;
    uint64_t serial;
    struct entry flagged;   /* the op that the processor last told of */
    struct entry gradients; /* of the last that a scaler checked */
} overflows;

atomic_bool overflows_watch_processor;
static _Atomic uint8_t alarms_of_row[JOURNAL_ROWS];

void overflows_forget(void) {
    if (overflows.table)
        munmap(overflows.table, sizeof *overflows.table << TABLE_BITS);
    overflows = (struct overflows){0};
    overflows_watch_processor = false;
    memset((void *)alarms_of_row, 0, sizeof alarms_of_row);
}

static struct entry *entry_for(uint64_t key) {
    if (!overflows.table)
        overflows.table = sparse_memory(sizeof *overflows.table << TABLE_BITS);
    return overflows.table ? &overflows.table[spread_slot(key, TABLE_BITS)] : NULL;
}

static bool is_grave(unsigned flaws) {
    return flaws & (FLAW_NAN | FLAW_PLUS_INF);
}

/* A -Inf from before the search is taken for a mask's. */
static struct origin origin_of(const struct reading *reading, uint64_t step) {
    const struct entry *entry = entry_for(reading->key);
    if (entry && entry->key == reading->key && entry->step + 1 >= step)
        return entry->origin;
    if (overflows.flagged.step == step && is_grave(reading->flaws))
        return overflows.flagged.origin;
    return (struct origin){.is_on_purpose = !is_grave(reading->flaws)};
}

struct suspect {
    struct origin origin;
    int rank; /* 0 for none; then a mask's -Inf, any other -Inf, and worse */
};

enum { RANK_OF_MASK = 1 };

static struct suspect find_suspect(const struct look *look) {
    struct suspect best = {0};
    BUFFER_EACH(const struct reading, reading, look->readings) {
        if (reading->role != INPUT || !reading->flaws)
            continue;
        const struct origin origin = origin_of(reading, look->step);
        const int rank = RANK_OF_MASK + (is_grave(reading->flaws) ? 2 : !origin.is_on_purpose);
        if (rank > best.rank || (rank == best.rank && origin.serial < best.origin.serial))
            best = (struct suspect){origin, rank};
    }
    return best;
}

static bool writes_given_number(const char *op) {
    return strstr(op, "fill") || strstr(op, "full") || strstr(op, "where") ||
           strstr(op, "scalar_tensor") || strstr(op, "pad");
}

/* On a device, the sum of a wide mask's least numbers is -Inf too. */
static struct origin origin_here(const struct look *look) {
    const bool may_be_finite = look->reader && look->key.dtype != DTYPE_FP16;
    return (struct origin){{.key = look->key, .place = look->place, .step = look->step},
                           ++overflows.serial,
                           writes_given_number(look->key.name) || may_be_finite};
}

static void judge_op(const struct look *look) {
    const struct suspect suspect = find_suspect(look);
    if (look->traits == CHECKS_GRADIENTS && suspect.rank)
        overflows.gradients = (struct entry){.step = look->step, .origin = suspect.origin};
    BUFFER_EACH(const struct reading, reading, look->readings) {
        struct entry *entry =
            reading->role == RESULT && reading->flaws ? entry_for(reading->key) : NULL;
        if (!entry)
            continue;
        const bool is_inherited = suspect.rank > (is_grave(reading->flaws) ? RANK_OF_MASK : 0);
        *entry = (struct entry){reading->key, look->step,
                                is_inherited ? suspect.origin : origin_here(look)};
    }
}

void overflows_add_input(struct look *look, const struct view *input) {
    look_add_flaws(look, INPUT, input);
}

/* A cast's row has the dtype that it reads. */
void overflows_add_result(struct look *look, const struct view *result) {
    if (look && look->key.op_class == CLASS_CAST)
        look->key.dtype = result->values.dtype;
    look_add_flaws(look, RESULT, result);
}

void overflows_end_op(struct look *look, bool checks_gradients, uint64_t node) {
    if (!look || !look_reading_count(look)) {
        look_drop(look);
        return;
    }
    look->traits = checks_gradients ? CHECKS_GRADIENTS : 0;
    look_submit_with_place(look, judge_op, node);
}

static void blame(struct origin origin, enum reason reason) {
    origin.symptom.reason = reason;
    if (origin.symptom.key.name)
        health_record(&origin.symptom, 1, 1);
}

void overflows_blame_loss(const struct look *look) {
    blame(find_suspect(look).origin, REASON_NON_FINITE);
}

void overflows_blame_gradients(uint64_t step) {
    if (overflows.gradients.step == step)
        blame(overflows.gradients.origin, REASON_SKIPPED_STEPS);
}

static void judge_flagged(const struct look *look) {
    overflows.flagged = (struct entry){.step = look->step, .origin = origin_here(look)};
}

/* Some ops overflow harmlessly at each step, as the sum of a score and a mask's least number does.
 */
void overflows_check_processor(const struct row_key *key, int row, bool is_searched) {
    if (!processor_take_overflow() || key->phase != PHASE_FORWARD || row < 0 ||
        alarms_of_row[row] >= FALSE_ALARMS_MAX)
        return;
    alarms_of_row[row]++;
    if (is_searched)
        return;
    struct look *look = look_open(key);
    if (look && key->op_class == CLASS_CAST)
        look->key.dtype = DTYPE_FP16;
    look_submit_with_place(look, judge_flagged, 0);
    probes_search_now();
}
