#include "daemon/findings/groups.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/document/module_path.h"
#include "common/text.h"

/* Widening less than this in a call is how a loss is commonly written. */
enum { LARGE_BYTES = 96 << 10 };

/* What the shares of a run's findings are of. */
struct denominators {
    struct amounts with_flops; /* matmul, conv and attention */
    struct amounts weighed;    /* computing ops and casts */
    double known_bytes;        /* of the same, without those whose bytes are not known */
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

static int compare_by_module(const void *left, const void *right) {
    const struct cause *a = cause_of(left), *b = cause_of(right);
    int order = ORDER_OF(a->reason, b->reason);
    return order ? order : module_path_compare_folded(a->location.module, b->location.module);
}

static int compare_by_line(const void *left, const void *right) {
    int order = compare_by_module(left, right);
    return order ? order : compare_lines(left, right);
}

static int compare_by_op(const void *left, const void *right) {
    int order = compare_by_line(left, right);
    return order ? order : strcmp(cause_of(left)->op, cause_of(right)->op);
}

static const comparison_fn_t groupings[REACH_COUNT] = {
    [REACH_OP] = compare_by_op, [REACH_LINE] = compare_by_line, [REACH_MODULE] = compare_by_module};

static int compare_modules(const void *left, const void *right) {
    return module_path_compare(cause_of(left)->location.module, cause_of(right)->location.module);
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
    return text_in_list(op, strlen(op),
                        "aten::add aten::add_ add add_ add_n elementwise_add pd_op.add pd_op.add_");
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
static double weigh(struct finding *finding, const struct denominators *run) {
    const struct cause *cause = &finding->heaviest.cause;
    const struct reason_rule *rule = &reason_rules[cause->reason];
    if (has_flops(&finding->heaviest)) {
        const struct amounts own = sum_where(finding->parts, has_flops);
        bool are_known = run->with_flops.flops > 0;
        finding->basis = are_known ? BASIS_FLOPS : BASIS_CALLS;
        finding->share = are_known ? own.flops / run->with_flops.flops
                                   : (double)own.calls / (double)run->with_flops.calls;
        finding->amounts.flops = own.flops;
        return rule->least_with_flops;
    }
    bool by_calls = cause->reason == REASON_NO_KERNEL && isnan(run->weighed.bytes);
    finding->basis = by_calls ? BASIS_CALLS : BASIS_BYTES;
    finding->share = by_calls ? (double)finding->amounts.calls / (double)run->weighed.calls
                              : finding->amounts.bytes / run->known_bytes;
    return is_expected(cause, finding->parts) ? 0 : rule->least_without_flops;
}

static void judge_groups(struct parts parts, comparison_fn_t compare,
                         const struct denominators *run, struct buffer *findings) {
    parts_sort(parts, compare);
    while (parts.count) {
        const struct parts group = parts_take_alike(&parts, compare);
        parts_sort(group, compare_importance);
        struct finding finding = {*group.items, group, .amounts = parts_sum(group)};
        double least = weigh(&finding, run);
        parts_sort(group, compare_modules);
        /* Sums that were added in different orders can pass 1 by a rounding error. */
        finding.share = finding.share > 1 ? 1 : finding.share;
        if (least > 0 && finding.share >= least)
            buffer_append(findings, &finding, sizeof finding);
    }
}

static bool is_suspect(const struct part *part, const struct run_traits *run) {
    enum without_amp rule = reason_rules[part->cause.reason].without_amp;
    return part->cause.reason != REASON_NONE && is_weighed(part) &&
           (run->is_mixed || rule == ALWAYS || (rule == IF_AMP_WAS_ENTERED && run->entered_amp));
}

/* The shim names a cast up under `policy` once it has seen that it serves a softmax or a norm. */
static struct parts collect_excuses(struct parts parts, struct buffer *excuses) {
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i].cause.reason == REASON_POLICY && parts.items[i].cause.location.line)
            buffer_append(excuses, &parts.items[i], sizeof parts.items[i]);
    parts_sort(parts_in(excuses), compare_lines);
    return parts_in(excuses);
}

static bool is_excused(const struct part *part, struct parts excuses) {
    if (has_flops(part))
        return false;
    /* With nothing to blame, it has not met the model. */
    if (part->cause.reason == REASON_FP64)
        return !*part->cause.op;
    return part->cause.reason == REASON_EXPLICIT_CAST && excuses.count &&
           bsearch(part, excuses.items, excuses.count, sizeof *part, compare_lines);
}

static void add_suspect(struct groups *groups, struct part part) {
    struct cause *cause = &part.cause;
    if (!*cause->op) {
        cause->op = part.op;
        cause->location.module = part.module;
    }
    enum reach reach = reason_rules[cause->reason].reach;
    const char *region = reach == REACH_MODULE
                             ? regions_find(&groups->regions, cause->location.module, cause->reason)
                             : NULL;
    if (region)
        cause->location.module = region;
    else if (reach == REACH_MODULE || !cause->location.line)
        reach = REACH_OP;
    buffer_append(&groups->suspects[reach], &part, sizeof part);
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

int groups_find(struct groups *groups, struct parts parts, const struct run_traits *run,
                struct buffer *findings) {
    const struct denominators totals = {sum_where(parts, has_flops), sum_where(parts, is_weighed),
                                        sum_where(parts, has_known_bytes).bytes};
    regions_build(&groups->regions, parts);
    struct buffer excuse_list = {0};
    const struct parts excuses = collect_excuses(parts, &excuse_list);
    for (size_t i = 0; i < parts.count; i++)
        if (is_suspect(&parts.items[i], run) && !is_excused(&parts.items[i], excuses))
            add_suspect(groups, parts.items[i]);
    struct parts lines = parts_in(&groups->suspects[REACH_LINE]);
    parts_sort(lines, compare_lines);
    while (lines.count)
        lift_line(&groups->regions, parts_take_alike(&lines, compare_lines));
    bool failed = groups->regions.failed || excuse_list.failed;
    buffer_free(&excuse_list);
    for (int reach = 0; reach < REACH_COUNT; reach++) {
        judge_groups(parts_in(&groups->suspects[reach]), groupings[reach], &totals, findings);
        failed |= groups->suspects[reach].failed;
    }
    return failed ? -ENOMEM : 0;
}

void groups_free(struct groups *groups) {
    regions_free(&groups->regions);
    for (int reach = 0; reach < REACH_COUNT; reach++)
        buffer_free(&groups->suspects[reach]);
}
