/* What the checks of one judgement share. Only the gate's own files use it. */
#ifndef CLIENT_GATE_JUDGE_H
#define CLIENT_GATE_JUDGE_H

#include "client/gate.h"
#include "common/buffer.h"

/* How many culprits a check's detail names. */
enum { JUDGE_NAMED_MAX = 6 };

struct judge {
    const struct gate_rules *rules;
    const cJSON *run, *baseline, *comparison; /* the last two may be NULL */
    cJSON *checks, *warnings;
    struct buffer detail; /* of the check in hand */
    size_t counts[GATE_RESULT_COUNT];
    bool failed; /* memory ran out */
};

/* Each of these two takes the detail, and clears it. */
void judge_conclude(struct judge *judge, const char *name, enum gate_result result, double value,
                    double limit);
void judge_warn(struct judge *judge, const char *kind);

/* Whether a glob fits the module or one that it lies in. NULL is no module. */
bool judge_covers_module(struct judge *judge, const char *pattern, const char *module);

void judge_fp32(struct judge *judge, const char *pattern);
void judge_findings(struct judge *judge);

#endif
