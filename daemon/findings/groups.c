#include "daemon/findings/groups.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/cause_detail.h"
#include "common/run/module_path.h"
#include "daemon/findings/library_choices.h"

/* Widening less than this in a call is how a loss is commonly written. */
enum { LARGE_BYTES = 96 << 10 };

/* What the shares of a run's findings are of. */
struct denominators {
    struct amounts with_flops;  /* matmul, conv and attention */
    struct amounts known_flops; /* of the same, without those whose FLOPs are not known */
    struct amounts weighed;     /* computing ops and casts */
    double known_bytes;         /* of the same, without those whose bytes are not known */
    bool misses_flops;
    double time_ns; /* 0 if it is not known */
};

/* A cast down from fp64 is the remedy, not the fault. */
static bool is_weighed(const struct part *part) {
    if (part->op_class == CLASS_CAST)
        return part->dtype != DTYPE_FP64;
    return op_class_computes(part->op_class) &&
           (dtype_is_floating(part->dtype) || part->cause.reason != REASON_NONE);
}

static bool has_flops(const struct part *part) {
    return op_class_has_flops(part->op_class);
}

static bool has_known_flops(const struct part *part) {
    return has_flops(part) && !isnan(part->amounts.flops);
}

static bool is_cast(const struct part *part) {
    return part->op_class == CLASS_CAST;
}

static struct amounts sum_where(struct parts parts, bool accepts(const struct part *)) {
    struct amounts sum = {0};
    for (size_t i = 0; i < parts.count; i++)
        if (accepts(&parts.items[i]))
            amounts_add(&sum, parts.items[i].amounts);
    return sum;
}

static bool has_known_bytes(const struct part *part) {
    return is_weighed(part) && !isnan(part->amounts.bytes);
}

static const struct cause *cause_of(const void *part) {
    return &((const struct part *)part)->cause;
}

static int compare_lines(const void *left, const void *right) {
    const struct location *a = &cause_of(left)->location, *b = &cause_of(right)->location;
    int order = strcmp(a->file, b->file);
    return order ? order : ORDER_OF(a->line, b->line);
}

/* Two variants of a reason have different remedies. */
static uint32_t variant_of(const struct cause *cause) {
    return cause->reason == REASON_RECAST        ? cause->detail & DETAIL_IS_FROZEN
           : cause->reason == REASON_NO_AUTOCAST ? cause->detail & DETAIL_IN_CUSTOM_BACKWARD
                                                 : 0;
}

static bool is_frozen(const struct cause *cause) {
    return cause->reason == REASON_RECAST && variant_of(cause);
}

static int compare_by_reason(const void *left, const void *right) {
    const struct cause *a = cause_of(left), *b = cause_of(right);
    int order = ORDER_OF(a->reason, b->reason);
    return order ? order : ORDER_OF(variant_of(a), variant_of(b));
}

static int compare_by_module(const void *left, const void *right) {
    int order = compare_by_reason(left, right);
    return order ? order
                 : module_path_compare_folded(cause_of(left)->location.module,
                                              cause_of(right)->location.module);
}

static int compare_by_op(const void *left, const void *right) {
    int order = compare_by_module(left, right);
    order = order ? order : compare_lines(left, right);
    return order ? order : strcmp(cause_of(left)->op, cause_of(right)->op);
}

/* A library's modules are called wrongly by the user's line, and not by the library's. */
static const char *blamed_caller(const struct cause *cause) {
    return reason_rules[cause->reason].reach == REACH_MODULE ? cause_caller(cause) : "";
}

/* One line to change is one fault, whatever its ops and modules. So are all frozen weights. */
static int compare_by_fault(const void *left, const void *right) {
    const struct cause *a = cause_of(left), *b = cause_of(right);
    int order = compare_by_reason(left, right);
    if (order || is_frozen(a))
        return order;
    order = strcmp(blamed_caller(a), blamed_caller(b));
    if (order || *blamed_caller(a))
        return order;
    order = compare_lines(left, right);
    return order || a->location.line ? order : compare_by_op(left, right);
}

/* A backward op with nothing to blame has no line, so a located part goes before a heavier one. */
static int compare_importance(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    int order = ORDER_OF(has_flops(b), has_flops(a));
    order = order ? order : ORDER_OF(!a->cause.location.line, !b->cause.location.line);
    order = order ? order : amounts_compare(a->amounts, b->amounts);
    return order ? order : compare_by_op(a, b);
}

/* In either framework's spelling, in place or not. */
static bool is_add(const char *op) {
    return text_is_among(
        op, "aten::add aten::add_ add add_ add_n elementwise_add pd_op.add pd_op.add_");
}

static bool is_large(struct amounts amounts) {
    return amounts.bytes / (double)amounts.calls >= LARGE_BYTES;
}

static bool is_expected(const struct cause *cause, struct parts group) {
    /* The residual stream, a bias, or a loss that is written outside the model. */
    if (cause->reason == REASON_PROMOTION)
        return is_add(cause->op) || !*cause->location.module || !is_large(parts_sum(group));
    return cause->reason == REASON_EXPLICIT_CAST && !is_large(sum_where(group, is_cast));
}

/* Sets the finding's basis and share, and returns the least share that counts; 0 for none. */
static double weigh(struct fault *finding, const struct denominators *run) {
    const struct cause *cause = &finding->heaviest.cause;
    const struct reason_rule *rule = &reason_rules[cause->reason];
    if (has_flops(&finding->heaviest)) {
        const struct amounts own = sum_where(finding->parts, has_flops);
        /* A share of the FLOPs of a few calls would say little. */
        bool are_known = run->known_flops.flops > 0 && !isnan(own.flops) &&
                         run->known_flops.calls >= run->with_flops.calls / 2;
        finding->basis = are_known ? BASIS_FLOPS : BASIS_CALLS;
        finding->share = are_known ? own.flops / run->known_flops.flops
                                   : (double)own.calls / (double)run->with_flops.calls;
        finding->amounts.flops = own.flops;
        /* The bytes at least take in what updates the weights of the layers that were not seen. */
        if (run->misses_flops && finding->amounts.bytes > 0) {
            finding->basis = BASIS_BYTES;
            finding->share = finding->amounts.bytes / run->known_bytes;
        }
        return rule->least_with_flops;
    }
    bool by_calls = cause->reason == REASON_NO_KERNEL && isnan(run->weighed.bytes);
    finding->basis = by_calls ? BASIS_CALLS : BASIS_BYTES;
    finding->share = by_calls ? (double)finding->amounts.calls / (double)run->weighed.calls
                              : finding->amounts.bytes / run->known_bytes;
    return is_expected(cause, finding->parts) ? 0 : rule->least_without_flops;
}

/* Where a line multiplies, the modules in which it only does light work are no part of the fault.
 */
static struct parts without_bystanders(struct parts line) {
    if (!sum_where(line, has_flops).calls)
        return line;
    struct parts kept = {line.items, 0};
    parts_sort(line, compare_by_module);
    while (line.count) {
        const struct parts own = parts_take_alike(&line, compare_by_module);
        if (!sum_where(own, has_flops).calls)
            continue;
        memmove(kept.items + kept.count, own.items, own.count * sizeof *own.items);
        kept.count += own.count;
    }
    return kept;
}

/* The most important come first. Light work at a line may be older than its fault. */
static int64_t first_step_of(struct parts group) {
    int64_t first = 0;
    for (size_t i = 0; i < group.count && has_flops(&group.items[i]) == has_flops(group.items);
         i++) {
        const int64_t own = group.items[i].facts[SITE_FIRST_STEP];
        first = own && (!first || own < first) ? own : first;
    }
    return first;
}

static void judge_groups(struct parts parts, const struct denominators *run, bool libraries_cost,
                         struct buffer *findings) {
    parts_sort(parts, compare_by_fault);
    while (parts.count) {
        const struct parts group = without_bystanders(parts_take_alike(&parts, compare_by_fault));
        if (library_choices_excuse(group, libraries_cost))
            continue;
        parts_sort(group, compare_importance);
        struct fault finding = {*group.items, group, .amounts = parts_sum(group)};
        double least = weigh(&finding, run);
        finding.first_step = first_step_of(group);
        finding.time_share = finding.amounts.time_ns > 0 && run->time_ns > 0
                                 ? fmin(finding.amounts.time_ns / run->time_ns, 1)
                                 : (double)NAN;
        parts_sort(group, parts_compare_cause_modules);
        /* Sums that were added in different orders can pass 1 by a rounding error. */
        finding.share = finding.share > 1 ? 1 : finding.share;
        if (least > 0 && finding.share >= least)
            buffer_append(findings, &finding, sizeof finding);
    }
}

static bool is_suspect(const struct part *part, const struct run_traits *run) {
    enum without_amp rule = reason_rules[part->cause.reason].without_amp;
    if (part->cause.reason == REASON_UNKNOWN && run->has_unread_graphs)
        return false;
    /* Such a cast leads out of the unseen layers, and what follows may be only a small head. */
    if (run->saw_only_edges && part->cause.reason == REASON_EXPLICIT_CAST)
        return false;
    return part->cause.reason != REASON_NONE && is_weighed(part) &&
           (run->is_mixed || rule == ALWAYS || (rule == IF_AMP_WAS_ENTERED && run->entered_amp));
}

static bool has_thawed(const struct cause *cause) {
    return cause->reason == REASON_POLICY && (cause->detail & DETAIL_HAS_THAWED);
}

/* The shim names a cast up under `policy` once it has seen that it serves a softmax or a norm. And
 * a line that multiplies beyond autocast's reach needs its casts up, so they are no second fault.
 */
static bool excuses_its_line(const struct part *part) {
    enum reason reason = part->cause.reason;
    bool is_out_of_reach = reason == REASON_NO_RULE || reason_rules[reason].reach == REACH_MODULE;
    return part->cause.location.line &&
           (reason == REASON_POLICY || (is_out_of_reach && has_flops(part)));
}

/* Layers of one class share a line, so what is said of weights holds only for their module. */
static int compare_excuses(const void *left, const void *right) {
    const struct cause *a = cause_of(left), *b = cause_of(right);
    bool is_of_weights = a->reason == REASON_RECAST || has_thawed(a);
    int order = ORDER_OF(is_of_weights, b->reason == REASON_RECAST || has_thawed(b));
    order = order ? order : compare_lines(left, right);
    return order || !is_of_weights ? order : parts_compare_cause_modules(left, right);
}

static struct parts collect_excuses(struct parts parts, struct buffer *excuses) {
    for (size_t i = 0; i < parts.count; i++)
        if (has_thawed(&parts.items[i].cause) || excuses_its_line(&parts.items[i]))
            buffer_append(excuses, &parts.items[i], sizeof parts.items[i]);
    parts_sort(parts_in(excuses), compare_excuses);
    return parts_in(excuses);
}

static bool is_excused(const struct part *part, struct parts excuses) {
    if (has_flops(part))
        return false;
    /* With nothing to blame, it has not met the model. */
    if (part->cause.reason == REASON_FP64)
        return !*part->cause.op;
    return (part->cause.reason == REASON_EXPLICIT_CAST || is_frozen(&part->cause)) &&
           excuses.count &&
           bsearch(part, excuses.items, excuses.count, sizeof *part, compare_excuses);
}

/* Sorts a part into the list of its reach. */
static void add_suspect(const struct regions *regions, struct part part,
                        struct buffer by_reach[REACH_COUNT]) {
    struct cause *cause = &part.cause;
    if (!*cause->op) {
        cause->op = part.op;
        cause->location.module = part.module;
    }
    enum reach reach = reason_rules[cause->reason].reach;
    if (strcmp(cause->location.module, MODULE_NOT_SEEN) == 0) {
        cause->location.module = "";
        reach = reach == REACH_MODULE ? REACH_OP : reach;
    }
    const char *region =
        reach == REACH_MODULE ? regions_find(regions, cause->location.module, cause->reason) : NULL;
    if (region)
        cause->location.module = region;
    else if (reach == REACH_MODULE || !cause->location.line)
        reach = REACH_OP;
    buffer_append(&by_reach[reach], &part, sizeof part);
}

/* How many steps two paths start with alike, whatever their indices. */
static size_t shared_depth(const char *a, const char *b) {
    size_t depth = 0;
    for (; a && b; a = module_part_next(a), b = module_part_next(b), depth++) {
        size_t length = module_part_length(a);
        bool is_same = length == module_part_length(b) && strncmp(a, b, length) == 0;
        if (!is_same && !(module_part_is_index(a) && module_part_is_index(b)))
            break;
    }
    return depth;
}

/* Blames the deepest module that holds all the FLOP work of one line. */
static void lift_line(const struct regions *regions, struct parts line) {
    const char *first = NULL;
    size_t depth = SIZE_MAX;
    for (size_t i = 0; i < line.count; i++) {
        if (!has_flops(&line.items[i]))
            continue;
        const char *module = line.items[i].cause.location.module;
        first = first ? first : module;
        size_t shared = shared_depth(first, module);
        depth = shared < depth ? shared : depth;
    }
    for (size_t i = 0; i < line.count; i++) {
        struct location *location = &line.items[i].cause.location;
        location->module = regions_ancestor(regions, location->module, depth);
    }
}

/* All the work of a module that is at fault whole takes the line of its heaviest. What had
 * no line takes that one's op too. */
static void unite_region(struct parts region) {
    parts_sort(region, compare_importance);
    const struct cause blamed = region.items->cause;
    for (size_t i = 0; i < region.count; i++) {
        struct cause *cause = &region.items[i].cause;
        cause->op = cause->location.line ? cause->op : blamed.op;
        cause->location.file = blamed.location.file;
        cause->location.line = blamed.location.line;
        cause->caller = blamed.caller;
    }
}

int groups_find(struct groups *groups, struct parts parts, const struct run_traits *run,
                struct buffer *findings) {
    const struct denominators totals = {
        sum_where(parts, has_flops),  sum_where(parts, has_known_flops),
        sum_where(parts, is_weighed), sum_where(parts, has_known_bytes).bytes,
        run->has_own_kernels,         run->time_ns};
    regions_build(&groups->regions, parts);
    SCOPED(buffer) excuse_list = {0};
    struct buffer by_reach[REACH_COUNT] = {0};
    const struct parts excuses = collect_excuses(parts, &excuse_list);
    for (size_t i = 0; i < parts.count; i++)
        if (is_suspect(&parts.items[i], run) && !is_excused(&parts.items[i], excuses))
            add_suspect(&groups->regions, parts.items[i], by_reach);
    struct parts lines = parts_in(&by_reach[REACH_LINE]);
    parts_sort(lines, compare_lines);
    while (lines.count)
        lift_line(&groups->regions, parts_take_alike(&lines, compare_lines));
    struct parts modules = parts_in(&by_reach[REACH_MODULE]);
    parts_sort(modules, compare_by_module);
    while (modules.count)
        unite_region(parts_take_alike(&modules, compare_by_module));
    bool failed = groups->regions.failed || excuse_list.failed;
    for (int reach = 0; reach < REACH_COUNT; reach++) {
        if (by_reach[reach].size)
            buffer_append(&groups->suspects, by_reach[reach].data, by_reach[reach].size);
        failed |= by_reach[reach].failed;
        buffer_free(&by_reach[reach]);
    }
    judge_groups(parts_in(&groups->suspects), &totals, library_choices_are_costly(parts), findings);
    return failed || groups->suspects.failed ? -ENOMEM : 0;
}

void groups_free(struct groups *groups) {
    regions_free(&groups->regions);
    buffer_free(&groups->suspects);
}
