#include "common/run/verdict.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/notes.h"
#include "common/run/gpu_time.h"
#include "common/run/number_text.h"
#include "common/run/unweighed.h"

/* Below this share, mixed precision is partial. */
static const double WORKING_SHARE = 0.9;
static const double LARGE_FINDING_SHARE = 0.05;
static const double NOTABLE_UNKNOWN_SHARE = 0.01;
/* Any job has a few kernels that name no dtype. From this share of GPU time, they may be its work.
 */
static const double NOTABLE_UNNAMED_SHARE = 0.1;

/* The blind spots that hide ops and no kernels, and those of them that one layer can cause. */
#define IN_A_LAYER BLIND_CUSTOM_OP " " BLIND_OWN_KERNELS " " BLIND_LIGHT_KERNELS
static const char hide_only_ops[] =
    BLIND_CUDA_GRAPH " " BLIND_COMPILED " " BLIND_NO_OPS " " BLIND_NO_SHAPES " " IN_A_LAYER;

bool verdict_lacks_dtypes(const struct run *run) {
    return run->facts.kind == RUN_TRACE && !coverage_has_basis(&run->coverage, BASIS_CALLS);
}

void verdict_write_share(struct buffer *out, const struct run *run, double share,
                         const char *dtype) {
    buffer_printf(out, "%s%s of %s %s in %s", run_coverage_is_estimate(run) ? "an estimated " : "",
                  label_percent(share).text, label_basis(run->coverage.basis),
                  run->facts.kind == RUN_STATIC ? "would run" : "ran", dtype);
}

static enum verdict_state state_at(double share, const struct coverage *work) {
    if (share >= WORKING_SHARE)
        return STATE_WORKING;
    return share > 0 || work->has_low_precision ? STATE_PARTIAL : STATE_NONE;
}

/* Nothing bounds the work that a blind spot hides, unless its kernels were traced. */
static bool saw_everything(const struct run *run, bool weighs_own_kernels) {
    bool is_by_time = run->coverage.basis == BASIS_GPU_TIME;
    if (!is_by_time && !weighs_own_kernels)
        return run->facts.is_complete;
    FOR_EACH(spot, run->blind_spots)
        if (!text_is_among(spot->kind, is_by_time ? hide_only_ops : IN_A_LAYER))
            return false;
    bool stopped_tracing = run->gpu.is_estimated <= 0 && run->gpu.traced_share < 0.5;
    return (run->facts.is_complete || run->blind_spots.count) && run->gpu.dropped <= 0 &&
           !stopped_tracing;
}

struct range {
    double least, most;
};

/* The share of FLOPs, if the job's own kernels do as many in their time as the products that were
 * seen. Those whose names give no dtype make it a range. */
static struct range with_own_kernels(const struct run *run, const struct coverage *work,
                                     double share) {
    double total = work->product_ns, low = share * total, unnamed = 0;
    FOR_EACH(row, run->gpu.rows) {
        double time = gpu_row_may_hide_products(row) ? (double)row->time_ns : 0;
        total += time;
        low += dtype_is_low_precision(row->kernel_dtype) ? time : 0;
        unnamed += row->kernel_dtype == DTYPE_UNKNOWN ? time : 0;
    }
    return (struct range){low / total, (low + unnamed) / total};
}

static void write_with_own_kernels(struct buffer *text, struct range range) {
    const struct label least = label_percent(range.least), most = label_percent(range.most);
    bool differ = strcmp(least.text, most.text) != 0;
    buffer_printf(text, ", and an estimated %s%s%s with the job's own kernels", least.text,
                  differ ? " to " : "", differ ? most.text : "");
}

/* The share of GPU time in kernels whose dtype is not known, if it could change `state`; else 0. */
static double doubtful_time(const struct run *run, const struct coverage *work, double share,
                            enum verdict_state state) {
    double total = coverage_total(work, BASIS_GPU_TIME);
    double unnamed = work->work[BASIS_GPU_TIME][DTYPE_UNKNOWN] / total, missed = 0;
    if (run->coverage.basis == BASIS_GPU_TIME && state != STATE_WORKING &&
        share + unnamed >= WORKING_SHARE)
        return unnamed;
    /* An op that was seen tells that its kernel is not in low precision. */
    FOR_EACH(row, run->gpu.rows)
        if (coverage_misses(work, row) && row->kernel_dtype == DTYPE_UNKNOWN)
            missed += (double)row->time_ns / total;
    return state == STATE_NONE && missed >= NOTABLE_UNNAMED_SHARE ? missed : 0;
}

static void write_why_not_known(struct buffer *text, const struct run *run) {
    double unnamed = run->coverage.of[BASIS_GPU_TIME][DTYPE_UNKNOWN];
    buffer_append_text(text, "coverage is not known: ");
    if (run->coverage.basis == BASIS_GPU_TIME && unnamed > 0)
        buffer_printf(text, "%s of GPU time is in kernels whose names give no dtype",
                      label_percent(unnamed).text);
    else
        buffer_append_text(text, run->coverage.basis >= 0 ? "no work on this basis was counted"
                                 : verdict_lacks_dtypes(run)
                                     ? "the trace gives no op a floating dtype"
                                     : "no floating-point work was counted");
}

static enum verdict_state decide(const struct run *run, const struct coverage *work,
                                 int chosen_basis, struct buffer *text) {
    static const char *const judgements[VERDICT_STATE_COUNT] = {
        [STATE_NONE] = "no mixed precision",
        [STATE_PARTIAL] = "mixed precision is partial",
        [STATE_WORKING] = "mixed precision is working"};
    double share = coverage_share(work, (struct measure_by){run->coverage.basis, -1});
    if (isnan(share)) {
        write_why_not_known(text, run);
        return STATE_UNKNOWN;
    }
    bool weighs_own =
        work->has_own_kernels && run->coverage.basis == BASIS_FLOPS && work->product_ns > 0;
    const struct range range =
        weighs_own ? with_own_kernels(run, work, share) : (struct range){share, share};
    enum verdict_state seen = state_at(range.least, work);
    bool is_open = state_at(range.most, work) != seen, is_whole = saw_everything(run, weighs_own);
    /* What was seen of such a job may be only its edges. */
    if (!is_whole && work->has_own_kernels && seen != STATE_WORKING) {
        buffer_append_text(text, "coverage is not known: the job runs kernels of its own");
        return STATE_UNKNOWN;
    }
    const struct guess guess = guess_coverage(run, (struct measure_by){chosen_basis, -1});
    const char *doubtful_op = seen == STATE_WORKING ? guess.uncovered_op : guess.op;
    bool is_in_doubt = doubtful_op && state_at(seen == STATE_WORKING ? guess.least : guess.share,
                                               work) != state_at(share, work);
    double unnamed = doubtful_time(run, work, share, seen);
    bool may_work = unnamed > 0 || (is_in_doubt && guess.share >= WORKING_SHARE) ||
                    (is_open && range.most >= WORKING_SHARE);
    buffer_printf(text, "%s%s: ",
                  is_in_doubt && seen == STATE_WORKING ? "mixed precision may not be working"
                  : may_work                           ? "mixed precision may be working"
                                                       : judgements[seen],
                  is_whole && (may_work || !is_open) ? "" : " in what was seen");
    verdict_write_share(text, run, share, "low precision");
    if (is_in_doubt)
        buffer_printf(text, ", but the work of %s is not known", doubtful_op);
    else if (weighs_own)
        write_with_own_kernels(text, range);
    else if (unnamed > 0)
        buffer_printf(text, ", and %s of GPU time is in kernels whose names give no dtype",
                      label_percent(unnamed).text);
    else if (share == 0 && seen == STATE_PARTIAL)
        buffer_append_text(text, ", though some other work did");
    return is_whole && !is_in_doubt && !is_open && unnamed == 0 ? seen : STATE_UNKNOWN;
}

bool verdict_needs_rows(const struct coverage *work, int chosen_basis) {
    return coverage_default_basis(work) != BASIS_FLOPS || work->unweighed_calls > 0 ||
           work->has_own_kernels || chosen_basis == BASIS_GPU_TIME ||
           (!work->has_low_precision && work->work[BASIS_GPU_TIME][DTYPE_UNKNOWN] > 0);
}

static void overrule_if_unhealthy(struct run *run, const struct coverage *work,
                                  struct buffer *text) {
    const struct finding *finding = run_first_numerics(run);
    if (!finding)
        return;
    struct buffer whole = {.failed = text->failed};
    const char *old = buffer_text(text);
    buffer_printf(&whole, "%s is unhealthy, because of %.*s%s",
                  work->has_low_precision ? "mixed precision" : "the training",
                  (int)strcspn(finding->reason, ":"), finding->reason, old + strcspn(old, ":"));
    buffer_free(text);
    *text = whole;
    run->verdict.state = STATE_UNHEALTHY;
}

void verdict_decide(struct run *run, const struct coverage *work, int chosen_basis) {
    SCOPED(buffer) text = {0};
    run->verdict.state = (word_index)decide(run, work, chosen_basis, &text);
    overrule_if_unhealthy(run, work, &text);
    run->verdict.text = run_keep_buffer(run, &text);
}

void verdict_write_with_findings(struct buffer *out, const struct run *run) {
    const char *text = run->verdict.text, *ground = text + strcspn(text, ":");
    size_t large = 0;
    FOR_EACH(finding, run->findings)
        large += run->coverage.covered >= WORKING_SHARE && finding->share >= LARGE_FINDING_SHARE;
    buffer_append(out, text, (size_t)(ground - text));
    if (large && run->verdict.state != STATE_UNHEALTHY)
        buffer_printf(out, ", but with %zu large finding%s", large, large == 1 ? "" : "s");
    buffer_append_text(out, ground);
}

void verdict_write_assurance(struct buffer *out, const struct run *run) {
    struct coverage whole = run_work(run), unknown = {0};
    FOR_EACH(row, run->reasons)
        if (strcmp(row->reason, reason_names[REASON_UNKNOWN]) == 0)
            coverage_add_ops(&unknown, (op_list){row, 1});
    int basis = coverage_op_basis(&whole);
    if (basis < 0 || whole.has_own_kernels)
        return;
    bool has_findings = run->findings.count;
    double share = coverage_total(&unknown, basis) / coverage_total(&whole, basis);
    if (share >= NOTABLE_UNKNOWN_SHARE)
        buffer_printf(out, "%s%s of %s ran in fp32 or wider for a reason that is not known",
                      has_findings ? "" : "no findings, but ", label_percent(share).text,
                      label_basis(basis));
    else if (!has_findings)
        buffer_append_text(out, "no findings: what stays in fp32 is expected there, or is small");
}
