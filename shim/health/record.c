#include "shim/health/record.h"

#include <string.h>

#include "common/model/cause_detail.h"
#include "shim/attributes.h"
#include "shim/recorder.h"
#include "shim/sites/sites.h"

enum { SYMPTOMS_MAX = 1024, KEPT_FOR_ALARMS = 32 };

static struct known {
    uint32_t site, detail;
    uint8_t reason;
    const char *op;
    struct location location;
} known[SYMPTOMS_MAX];
static PER_JOURNAL size_t known_count;

uint64_t health_step(void) {
    const struct journal *journal = recorder_journal();
    return (journal ? journal->header->steps : 0) + 1;
}

uint64_t health_get(enum health_number number) {
    const struct journal *journal = recorder_journal();
    return journal ? journal->header->health[number] : 0;
}

void health_set(enum health_number number, uint64_t value) {
    struct journal *journal = recorder_journal();
    if (journal)
        journal_set(journal, &journal->header->health[number], value);
}

/* The texts of a place can be compared by address. */
static uint32_t find_known(const struct cause *cause, bool with_step) {
    const uint32_t compared = with_step ? UINT32_MAX : (1u << DETAIL_STEP_SHIFT) - 1;
    for (const struct known *each = known; each < known + known_count; each++)
        if (each->reason == cause->reason && !((each->detail ^ cause->detail) & compared) &&
            each->location.line == cause->location.line &&
            each->location.file == cause->location.file &&
            each->location.module == cause->location.module && strcmp(each->op, cause->op) == 0)
            return each->site;
    return 0;
}

static uint32_t add_known(const struct symptom *symptom, const struct cause *cause) {
    const bool is_alarm =
        cause->reason == REASON_NON_FINITE || cause->reason == REASON_SKIPPED_STEPS;
    if (known_count >= SYMPTOMS_MAX - (is_alarm ? 0 : KEPT_FOR_ALARMS))
        return 0;
    struct row_key key = symptom->key;
    key.context = ROW_CONTEXT_SYMPTOM;
    key.op_class = CLASS_OTHER;
    const uint32_t site = sites_find(&key, cause->location.module, cause, &(bool){0});
    known[known_count++] =
        (struct known){site, cause->detail, cause->reason, cause->op, cause->location};
    return site;
}

void health_record(const struct symptom *symptom, double examined, double affected) {
    struct cause cause = symptom->place;
    const bool step_fits = symptom->step <= UINT32_MAX >> DETAIL_STEP_SHIFT;
    cause.reason = symptom->reason;
    cause.detail =
        symptom->variant | (step_fits ? (uint32_t)symptom->step << DETAIL_STEP_SHIFT : 0);
    uint32_t site = find_known(&cause, symptom->starts_anew);
    sites_add_known(site ? site : add_known(symptom, &cause),
                    (struct sampled){1, examined, affected});
}
