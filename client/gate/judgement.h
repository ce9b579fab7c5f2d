/* What the checks of one judgement share. Only the gate's own files use it. */
#ifndef CLIENT_GATE_JUDGEMENT_H
#define CLIENT_GATE_JUDGEMENT_H

#include "client/gate/rules.h"
#include "common/base/buffer.h"
#include "common/compare/compare.h"
#include "common/model/vocabulary.h"

/* How many culprits a check's detail names. */
enum { JUDGE_NAMED_MAX = 6 };

#define JUDGE_ALLOW_INCOMPLETE "--allow-incomplete judges what was seen"

struct judge {
    const struct gate_rules *rules;
    const struct run *run, *baseline;    /* the second may be NULL */
    const struct comparison *comparison; /* from the baseline */
    cJSON *checks, *warnings;
    struct buffer detail; /* of the check in hand */
    size_t counts[GATE_RESULT_COUNT];
    bool failed; /* memory ran out */
};

/* Each of these two takes the detail, and clears it. */
void judge_conclude(struct judge *judge, const char *name, enum gate_result result, double value,
                    double limit);
void judge_warn(struct judge *judge, const char *kind);

void judge_coverage(struct judge *judge, const struct coverage_shares *coverage);
void judge_tensor_core(struct judge *judge);
void judge_drop(struct judge *judge);
void judge_fp32(struct judge *judge, const char *pattern);

/* `judges_speed`: findings of that kind must not be new either. */
void judge_findings(struct judge *judge, bool judges_speed);

#endif
