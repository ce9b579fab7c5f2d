#include "common/document/compare.h"

#include <errno.h>

#include "common/document/compare_context.h"
#include "common/document/compare_findings.h"
#include "common/document/compare_ops.h"
#include "common/document/compare_verdict.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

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

static void write_side(const struct lineup *lineup, size_t run, cJSON *side) {
    lineup_write_run(lineup, run, side);
    json_add_flag(side, "located", run_is_located(lineup->runs[run].document));
}

int compare_runs(const cJSON *a, const cJSON *b, struct measure_by by, cJSON *out,
                 struct error *error) {
    struct lineup lineup;
    lineup_start(&lineup, (const cJSON *[]){a, b}, 2, by);
    write_side(&lineup, RUN_A, cJSON_AddObjectToObject(out, "a"));
    write_side(&lineup, RUN_B, cJSON_AddObjectToObject(out, "b"));
    lineup_write_measure(&lineup, out);
    json_add_share(out, "delta", lineup_delta(&lineup, RUN_A, RUN_B));

    cJSON *warnings = cJSON_AddArrayToObject(out, "warnings");
    warn_about_pair(a, b, warnings);
    warn_about_run(a, by, warnings);
    warn_about_run(b, by, warnings);
    list_environment_changes(a, b, cJSON_AddArrayToObject(out, "environment"));
    write_gpu(member(a, "gpu"), member(b, "gpu"), out);

    int result = compare_ops(&lineup, out, error);
    if (!result)
        result = compare_findings(a, b, cJSON_AddArrayToObject(out, "findings"), error);

    struct buffer verdict = {0};
    compare_write_verdict(out, &verdict);
    json_add_text(out, "verdict", buffer_text(&verdict));
    if (verdict.failed)
        result = fail(error, ENOMEM, "out of memory");
    buffer_free(&verdict);
    return result;
}
