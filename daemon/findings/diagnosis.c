#include "daemon/findings/diagnosis.h"

#include <string.h>

#include "common/model/notes.h"
#include "common/run/coverage.h"
#include "common/run/module_path.h"
#include "common/run/remedies.h"
#include "daemon/findings/breakdown.h"
#include "daemon/findings/change_place.h"
#include "daemon/findings/estimate.h"
#include "daemon/findings/groups.h"
#include "daemon/findings/symptoms.h"
#include "daemon/findings/tf32.h"

enum { FINDINGS_MAX = 100 };

static struct run_traits read_traits(const struct run *run) {
    int framework = framework_find(run->facts.framework);
    const struct coverage work = run_work(run);
    return (struct run_traits){
        .is_mixed = work.has_low_precision,
        .entered_amp = run->facts.amp.dtype >= 0,
        .has_own_kernels = work.has_own_kernels,
        .saw_only_edges = work.has_own_kernels && !coverage_has_low_products(&work),
        .has_unread_graphs = run_has_blind_spot(run, BLIND_COMPILED),
        .framework = framework < 0 ? FRAMEWORK_TORCH : framework,
        .low = run_low_dtype_name(run),
        .steps = count_or_nan(run->facts.steps),
        .time_ns = coverage_total(&work, BASIS_TIME),
    };
}

static int compare_findings(const void *left, const void *right) {
    const struct fault *a = left, *b = right;
    const struct cause *own = &a->heaviest.cause, *other = &b->heaviest.cause;
    int order = ORDER_OF(reason_rules[other->reason].kind, reason_rules[own->reason].kind);
    /* Skipped steps follow from a loss that is not finite. */
    order = order ? order
                  : ORDER_OF(other->reason == REASON_NON_FINITE, own->reason == REASON_NON_FINITE);
    order = order ? order : costs_compare(a->time_share, a->share, b->time_share, b->share);
    order = order ? order : module_path_compare(own->location.module, other->location.module);
    order = order ? order : ORDER_OF(own->location.line, other->location.line);
    order = order ? order : ORDER_OF(own->reason, other->reason);
    return order ? order : strcmp(own->op, other->op);
}

/* Frees the text. */
static const char *keep_text(struct run *run, struct buffer *text) {
    const char *kept = run_keep(run, text->data);
    run->failed |= text->failed;
    buffer_free(text);
    return kept;
}

static void name_modules(struct run *run, struct parts parts, struct finding *finding) {
    const char *last = "";
    for (size_t i = 0; i < parts.count; i++) {
        const char *module = parts.items[i].cause.location.module;
        if (strcmp(module, last) == 0)
            continue;
        last = run_keep(run, module);
        RUN_APPEND(run, finding->modules, last);
    }
    struct buffer folded = {0};
    if (finding->modules.count)
        module_path_fold(&folded, finding->modules.items, finding->modules.count);
    finding->module = keep_text(run, &folded);
}

/* A cast's row has the dtype that it reads, and the finding is about the one that it writes. */
static word_index dtype_at_fault(const struct part *part) {
    if (reason_rules[part->cause.reason].is_symptom)
        return (word_index)(*part->op ? (int)part->dtype : -1);
    if (op_class_has_flops(part->op_class) || dtype_is_wide(part->dtype))
        return (word_index)part->dtype;
    return part->cause.reason == REASON_FP64 ? DTYPE_FP64 : DTYPE_FP32;
}

/* Which of a line's ops is the heaviest may change, so comparisons go by all of them. */
static void name_ops(struct run *run, const struct fault *fault, struct finding *finding) {
    if (!finding->op)
        return;
    RUN_APPEND(run, finding->ops, finding->op);
    for (size_t i = 0; i < fault->parts.count && finding->ops.count < FINDING_OPS_MAX; i++) {
        const struct part *part = &fault->parts.items[i];
        if (op_class_has_flops(part->op_class) != op_class_has_flops(fault->heaviest.op_class) ||
            !*part->cause.op ||
            vocabulary_find(finding->ops.items, finding->ops.count, part->cause.op) >= 0)
            continue;
        const char *op = run_keep(run, part->cause.op);
        RUN_APPEND(run, finding->ops, op);
    }
}

static void explain(struct run *run, const struct fault *fault, const struct run_traits *traits,
                    struct finding *finding) {
    const struct part *part = &fault->heaviest;
    struct wording wording = {.op = finding->op,
                              .device = part->device,
                              .low = traits->low,
                              .module = finding->module,
                              .file = finding->file,
                              .is_in_library = finding->caller_file,
                              .details = {part->cause.detail},
                              .op_class = part->op_class,
                              .dtype = part->dtype,
                              .phase = part->phase,
                              .framework = traits->framework,
                              .first_step = finding->first_step};
    for (size_t i = 0; i < fault->parts.count; i++)
        wording_add_detail(&wording, fault->parts.items[i].cause.detail);
    finding_explain(run, finding, &wording);
}

/* What it keeps for the backward pass is all held at once, and its largest result, or the gradient
 * of that, comes on top. The cast of a weight has no gradient that a remedy would spare. */
static double memory_of(struct parts parts) {
    double kept = 0, largest_result = -1;
    FOR_EACH(part, parts) {
        kept += (double)part->facts[SITE_SAVED_BYTES] - (double)part->facts[SITE_COPIED_BYTES];
        largest_result = fmax(largest_result, (double)part->facts[SITE_RESULT_BYTES] - 1);
    }
    if (largest_result < 0)
        return NAN;
    return parts.items->cause.reason == REASON_RECAST ? fmax(kept, largest_result)
                                                      : fmax(kept, 0) + largest_result;
}

static void add_finding(struct run *run, const struct fault *fault,
                        const struct run_traits *traits) {
    const struct part *part = &fault->heaviest;
    const struct cause *cause = &part->cause;
    struct finding finding = {
        .reason = reason_names[cause->reason],
        .kind = (word_index)reason_rules[cause->reason].kind,
        .op = *cause->op ? run_keep(run, cause->op) : NULL,
        .file = *cause->location.file ? run_keep(run, cause->location.file) : NULL,
        .line = cause->location.line ? (int64_t)cause->location.line : -1,
        .basis = (word_index)fault->basis,
        .share = fault->share,
        .dtype = dtype_at_fault(part),
        .first_step =
            fault->first_step && (traits->steps > 0 || reason_rules[cause->reason].is_symptom)
                ? fault->first_step
                : -1,
        .time_share = fault->time_share,
        .memory_bytes = reason_rules[cause->reason].kind == FINDING_SPEED ? memory_of(fault->parts)
                                                                          : (double)NAN,
        .calls = fault->amounts.calls,
        .flops = fault->amounts.flops,
        .bytes = fault->amounts.bytes,
        .bytes_per_step = round(fault->amounts.bytes / traits->steps),
    };
    name_ops(run, fault, &finding);
    name_modules(run, fault->parts, &finding);
    finding.caller_file = caller_split(run, cause_caller(cause), &finding.caller_line);
    explain(run, fault, traits, &finding);
    RUN_APPEND(run, run->findings, finding);
}

static void add_findings(struct run *run, struct parts parts, struct buffer *found) {
    const struct run_traits traits = read_traits(run);
    struct groups groups = {0};
    const size_t symptoms = found->size / sizeof(struct fault);
    run->failed |= groups_find(&groups, parts, &traits, found) != 0;
    /* A job with no mixed precision first needs to hear why its autocast had no effect. */
    bool needs_one_cause = !traits.is_mixed && found->size / sizeof(struct fault) > symptoms;
    if (!needs_one_cause)
        tf32_find(run, found);
    struct fault *faults = (struct fault *)found->data;
    size_t count = found->size / sizeof *faults;
    if (count)
        qsort(faults, count, sizeof *faults, compare_findings);
    if (needs_one_cause)
        count = symptoms + 1;
    run->failed |= found->failed;
    for (size_t i = 0; !run->failed && i < count && i < FINDINGS_MAX; i++)
        add_finding(run, &faults[i], &traits);
    run->findings_omitted = (int64_t)(count - run->findings.count);
    groups_free(&groups);
}

void diagnosis_load(struct db *db, int64_t key, struct run *run) {
    struct estimate estimate = {0}, symptoms = {0};
    SCOPED(buffer) found = {0};
    estimate_read(db, key, &estimate);
    symptoms_find(db, key, &symptoms, &found);
    run->failed |= estimate.failed || symptoms.failed;
    if (!run->failed) {
        breakdown_add(run, parts_in(&estimate.parts));
        add_findings(run, parts_in(&estimate.parts), &found);
        FOR_EACH(change, run->changes)
            change_place_find(run, parts_in(&estimate.parts), change);
    }
    estimate_free(&estimate);
    estimate_free(&symptoms);
}

bool diagnosis_has_symptoms(struct db *db, int64_t key) {
    struct estimate symptoms = {0};
    SCOPED(buffer) found = {0};
    symptoms_find(db, key, &symptoms, &found);
    estimate_free(&symptoms);
    return found.size || found.failed;
}
