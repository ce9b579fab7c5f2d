/* Puts what judges find in the journal (common/model/health.h). Any thread may ask for the step.
 * The rest is for those who hold the samples' lock. Fork: the child starts again. */
#ifndef SHIM_HEALTH_RECORD_H
#define SHIM_HEALTH_RECORD_H

#include "common/model/health.h"
#include "common/model/row.h"

/* The step that is under way, from 1. */
uint64_t health_step(void);

uint64_t health_get(enum health_number number);
void health_set(enum health_number number, uint64_t value);

static inline void health_add(enum health_number number, uint64_t amount) {
    health_set(number, health_get(number) + amount);
}

struct symptom {
    enum reason reason;
    uint32_t variant;   /* a flag of common/model/cause_detail.h, or 0 */
    struct row_key key; /* of the op, with the dtype of the values at fault */
    struct cause place;
    uint64_t step;
    bool starts_anew; /* if it was recorded with another step, that tally is not continued */
};

void health_record(const struct symptom *symptom, double examined, double affected);

#endif
