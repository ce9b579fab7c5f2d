/* The rules of `ampprof check`: judges a run's document. docs/ci.md gives the JSON. */
#ifndef CLIENT_GATE_H
#define CLIENT_GATE_H

#include <cjson/cJSON.h>

#include "client/command.h"
#include "common/measure_by.h"

/* These are the exit statuses too. Of several results, the greatest holds. */
enum gate_result { GATE_PASS, GATE_FAIL, GATE_UNKNOWN, GATE_RESULT_COUNT };

extern const char *const gate_result_names[GATE_RESULT_COUNT];

struct gate_rules {
    struct measure_by by;
    double min_coverage, min_tensor_core; /* shares; NaN for no floor */
    double max_drop;                      /* a share; used if there is a baseline */
    struct option_list keep_fp32;
    bool allow_incomplete, allow_mismatch;
    bool no_new_findings;
    struct option_list waivers;
};

#define GATE_OWN_BASELINE "the baseline is the judged run itself, so no regression from it can show"

/* Whether the two are one run. `baseline` may be NULL. */
bool gate_is_own_baseline(const cJSON *run, const cJSON *baseline);

/* Fills in `report`, an empty object. `baseline` may be NULL. Returns an enum gate_result, or an
 * error. */
int gate_judge(const struct gate_rules *rules, const cJSON *run, const cJSON *baseline,
               cJSON *report, struct error *error);

#endif
