#include "daemon/findings/diagnosis.h"

#include <errno.h>
#include <string.h>

#include "common/document/coverage.h"
#include "common/document/json.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "daemon/findings/breakdown.h"
#include "daemon/findings/estimate.h"
#include "daemon/findings/groups.h"
#include "daemon/findings/reasons.h"
#include "daemon/findings/tf32.h"

enum { FINDINGS_MAX = 100 };

static struct run_traits read_traits(const cJSON *document) {
    struct coverage coverage = {0};
    coverage_add_rows(&coverage, document);
    const char *most_used = NULL;
    double most_calls = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (dtype_is_low_precision(dtype) && coverage.work[BASIS_CALLS][dtype] > most_calls) {
            most_calls = coverage.work[BASIS_CALLS][dtype];
            most_used = dtype_names[dtype];
        }
    const cJSON *run = member(document, "run"), *amp = member(run, "amp");
    return (struct run_traits){
        .is_mixed = most_used,
        .entered_amp = text_of(amp, "dtype"),
        .is_paddle = text_is(run, "framework", "paddle"),
        .low = text_or(amp, "dtype", most_used ? most_used : "bf16 or fp16"),
        .steps = number_of(run, "steps"),
    };
}

static int compare_findings(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    const struct cause *own = &a->heaviest.cause, *other = &b->heaviest.cause;
    int order = ORDER_OF(b->share, a->share);
    order = order ? order : module_path_compare(own->location.module, other->location.module);
    order = order ? order : ORDER_OF(own->location.line, other->location.line);
    order = order ? order : ORDER_OF(own->reason, other->reason);
    return order ? order : strcmp(own->op, other->op);
}

static int write_modules(struct parts parts, cJSON *object) {
    struct buffer paths = {0}, folded = {0};
    cJSON *modules = cJSON_CreateArray();
    const char *last = "";
    for (size_t i = 0; modules && i < parts.count; i++) {
        const char *module = parts.items[i].cause.location.module;
        if (strcmp(module, last) == 0)
            continue;
        buffer_append(&paths, (const void *)&module, sizeof module);
        cJSON_AddItemToArray(modules, cJSON_CreateString(module));
        last = module;
    }
    if (paths.size)
        module_path_fold(&folded, (const char *const *)paths.data, paths.size / sizeof(char *));
    json_add_text(object, "module", folded.data);
    json_add_item(object, "modules", modules);
    int result = paths.failed || folded.failed ? -ENOMEM : 0;
    buffer_free(&paths);
    buffer_free(&folded);
    return result;
}

/* A cast's row has the dtype that it reads, and the finding is about the one that it writes. */
static enum dtype dtype_at_fault(const struct part *part) {
    if (part->cause.reason == REASON_UNALIGNED || dtype_is_wide(part->dtype))
        return part->dtype;
    return part->cause.reason == REASON_FP64 ? DTYPE_FP64 : DTYPE_FP32;
}

static int write_sentences(const struct part *part, const struct run_traits *run, cJSON *object) {
    const struct reason_rule *rule = &reason_rules[part->cause.reason];
    const struct wording wording = {
        .op = part->cause.op,
        .device = part->device,
        .low = run->low,
        .size = part->cause.detail,
        .op_class = part->op_class,
        .is_paddle = run->is_paddle,
    };
    struct buffer cause = {0}, advice = {0};
    reason_phrase(run->is_paddle && rule->paddle_cause ? rule->paddle_cause : rule->cause, &wording,
                  &cause);
    reason_phrase(run->is_paddle && rule->paddle_advice ? rule->paddle_advice : rule->advice,
                  &wording, &advice);
    json_add_text(object, "cause", buffer_text(&cause));
    json_add_text(object, "advice", buffer_text(&advice));
    int result = cause.failed || advice.failed ? -ENOMEM : 0;
    buffer_free(&cause);
    buffer_free(&advice);
    return result;
}

static int write_finding(const struct finding *finding, const struct run_traits *run,
                         cJSON *object) {
    const struct cause *cause = &finding->heaviest.cause;
    json_add_text(object, "reason", reason_names[cause->reason]);
    json_add_text(object, "op", cause->op);
    int result = write_modules(finding->parts, object);
    json_add_text(object, "file", *cause->location.file ? cause->location.file : NULL);
    json_add_count(object, "line", cause->location.line ? (int64_t)cause->location.line : -1);
    json_add_text(object, "basis", basis_names[finding->basis]);
    json_add_share(object, "share", finding->share);
    json_add_text(object, "dtype", dtype_names[dtype_at_fault(&finding->heaviest)]);
    amounts_write(finding->amounts, object);
    json_add_amount(object, "bytes_per_step", round(finding->amounts.bytes / run->steps));
    return result ? result : write_sentences(&finding->heaviest, run, object);
}

static int write_list(const struct buffer *found, const struct run_traits *run, cJSON *document) {
    struct finding *findings = (struct finding *)found->data;
    size_t count = found->size / sizeof *findings;
    if (count)
        qsort(findings, count, sizeof *findings, compare_findings);
    /* A job with no mixed precision needs one verdict, not a list. */
    if (count && !run->is_mixed)
        count = 1;
    size_t shown = count < FINDINGS_MAX ? count : FINDINGS_MAX;
    cJSON *list = cJSON_AddArrayToObject(document, "findings");
    int result = found->failed ? -ENOMEM : 0;
    for (size_t i = 0; !result && i < shown; i++)
        result = write_finding(&findings[i], run, json_append_object(list));
    json_add_count(document, "findings_omitted", (int64_t)(count - shown));
    return result;
}

static int write_findings(struct parts parts, cJSON *document) {
    const struct run_traits run = read_traits(document);
    struct groups groups = {0};
    struct buffer found = {0};
    int result = groups_find(&groups, parts, &run, &found);
    if (run.is_mixed)
        tf32_find(document, &found);
    if (!result)
        result = write_list(&found, &run, document);
    buffer_free(&found);
    groups_free(&groups);
    return result;
}

void diagnosis_write(struct db *db, int64_t run, cJSON *document) {
    struct estimate estimate = {0};
    estimate_read(db, run, &estimate);
    const struct parts parts = parts_in(&estimate.parts);
    bool failed =
        estimate.failed || breakdown_write(parts, document) || write_findings(parts, document);
    if (failed && !db->result)
        db->result = fail(&db->error, EIO, "out of memory");
    estimate_free(&estimate);
}
