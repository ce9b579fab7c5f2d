#include "common/document/compare.h"

#include <errno.h>

#include "common/document/compare_context.h"
#include "common/document/compare_verdict.h"
#include "common/document/json.h"
#include "common/document/read.h"

enum { A, B };

/* Contributions from this size on show as a tenth of a point. */
static const double NOTABLE_CONTRIBUTION = 0.0005;

/* How far the op lifts a run above a's coverage. Over all ops, that is 0 for a and delta for b. */
static double lift(const struct lineup *lineup, size_t run) {
    return lineup_op_covered(lineup, run) - lineup->runs[A].covered * lineup_op_share(lineup, run);
}

static void add_op(struct lineup *lineup) {
    const struct op_pair pair = lineup_pair(lineup, A, B);
    enum op_change change = op_change_overall(&pair);
    double contribution = without_rounding_error(lift(lineup, B) - lift(lineup, A));
    bool notable =
        fabs(contribution) >= NOTABLE_CONTRIBUTION || op_change_is_notable(change, pair.op_class);
    cJSON *op = lineup_add_entry(lineup, (double[]){fabs(contribution), notable, -(double)change});
    json_add_text(op, "change", op_change_names[change]);
    json_add_share(op, "contribution", contribution);
    json_add_flag(op, "notable", notable);
    cJSON *phases = cJSON_AddArrayToObject(op, "phases");
    for (int phase = 0; change != OP_SAME && phase < PHASE_COUNT; phase++)
        if (op_change_in_phase(&pair, phase) != OP_SAME)
            json_adopt(phases, NULL, cJSON_CreateString(phase_names[phase]));
    json_adopt(op, "a", lineup_describe_use(lineup, A));
    json_adopt(op, "b", lineup_describe_use(lineup, B));
}

static void write_gpu_side(const cJSON *gpu, cJSON *side) {
    json_add_share(side, "tensor_core", number_of(gpu, "tensor_core"));
    json_add_share(side, "traced_share", number_of(gpu, "traced_share"));
    json_add_flag(side, "estimated", cJSON_IsTrue(member(gpu, "estimated")));
}

static void write_gpu(const cJSON *a, const cJSON *b, cJSON *out) {
    if (!cJSON_IsObject(a) || !cJSON_IsObject(b)) {
        cJSON_AddNullToObject(out, "gpu");
        return;
    }
    cJSON *gpu = cJSON_AddObjectToObject(out, "gpu");
    write_gpu_side(a, cJSON_AddObjectToObject(gpu, "a"));
    write_gpu_side(b, cJSON_AddObjectToObject(gpu, "b"));
    json_add_share(
        gpu, "tensor_core_delta",
        without_rounding_error(number_of(b, "tensor_core") - number_of(a, "tensor_core")));
}

int compare_runs(const cJSON *a, const cJSON *b, struct measure_by by, cJSON *out,
                 struct error *error) {
    struct lineup lineup;
    lineup_start(&lineup, (const cJSON *[]){a, b}, 2, by);
    lineup_write_run(&lineup, A, cJSON_AddObjectToObject(out, "a"));
    lineup_write_run(&lineup, B, cJSON_AddObjectToObject(out, "b"));
    lineup_write_measure(&lineup, out);
    json_add_share(out, "delta", lineup_delta(&lineup, A, B));

    cJSON *warnings = cJSON_AddArrayToObject(out, "warnings");
    warn_about_pair(a, b, warnings);
    warn_about_run(a, by, warnings);
    warn_about_run(b, by, warnings);
    list_environment_changes(a, b, cJSON_AddArrayToObject(out, "environment"));
    write_gpu(member(a, "gpu"), member(b, "gpu"), out);

    while (lineup_next(&lineup))
        add_op(&lineup);
    int result = lineup_end(&lineup, cJSON_AddArrayToObject(out, "ops"), error);

    struct buffer verdict = {0};
    compare_write_verdict(out, &verdict);
    json_add_text(out, "verdict", buffer_text(&verdict));
    if (verdict.failed)
        result = fail(error, ENOMEM, "out of memory");
    buffer_free(&verdict);
    return result;
}
