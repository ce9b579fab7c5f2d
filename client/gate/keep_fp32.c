/* --keep-fp32: ops and modules that must not run in low precision. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "client/gate/judgement.h"
#include "common/model/row.h"
#include "common/rules/class_rules.h"
#include "common/run/module_pattern.h"
#include "common/run/run.h"

/* The calls that a pattern has matched so far. */
struct matched {
    double calls, narrow_calls;
    size_t narrow_rows;
    bool has_module;
    /* Calls in low precision that may be those of a module that matches, and the first one's path.
     */
    double doubtful_calls;
    const char *doubtful_module;
};

/* Whether a glob that fits a name still does if its last "*" may not finish a word. */
static bool ends_with_word(const char *pattern, const char *name) {
    size_t length = strlen(pattern);
    char glob[ROW_NAME_MAX + 3], ended[ROW_NAME_MAX + 2];
    if (pattern[length - 1] != '*' || length > ROW_NAME_MAX)
        return true;
    snprintf(glob, sizeof glob, "%.*s_*", (int)length - 1, pattern);
    snprintf(ended, sizeof ended, "%s_", name);
    return fnmatch(glob, ended, 0) == 0;
}

/* "aten::_softmax" also answers to "aten::softmax", "_softmax" and "softmax". Views and random
 * draws round nothing of the model's, so "*norm*" is not taken to mean normal_, nor "*exp*" expand.
 */
static bool op_matches(const struct op_row *row, const char *pattern) {
    const char *op = row->op;
    bool needs_word = row->op_class == CLASS_VIEW || name_is_random_draw(op);
    const char *separator = strstr(op, "::"), *bare = separator ? separator + 2 : op;
    const char *plain = bare + strspn(bare, "_");
    char qualified[ROW_NAME_MAX + 1];
    snprintf(qualified, sizeof qualified, "%.*s%s", (int)(bare - op), op, plain);
    const char *const spellings[] = {op, qualified, bare, plain};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(pattern, spellings[i]) == 0 ||
            (fnmatch(pattern, spellings[i], 0) == 0 &&
             (!needs_word || ends_with_word(pattern, spellings[i]))))
            return true;
    return false;
}

static bool is_floating_work(const struct op_row *row) {
    return dtype_is_floating(row->dtype) && (double)row->calls > 0;
}

static bool is_narrow(const struct op_row *row) {
    return dtype_is_low_precision(row->dtype);
}

/* Unless a cast's row says otherwise, the run's list of casts must tell where its source's go. */
static bool casts_down(const struct run *run, const struct op_row *row) {
    if (row->op_class != CLASS_CAST || is_narrow(row) || row->casts_down == 0)
        return false;
    FOR_EACH(cast, run->casts)
        if (cast->dtype == row->dtype && dtype_is_low_precision(cast->to_dtype))
            return true;
    return false;
}

static void count_row(struct judge *judge, struct matched *matched, const struct op_row *row,
                      const char *module, bool left_fp32) {
    matched->calls += (double)row->calls;
    if (!left_fp32)
        return;
    matched->narrow_calls += (double)row->calls;
    if (matched->narrow_rows++ < JUDGE_NAMED_MAX)
        buffer_printf(&judge->detail, "%s%s%s%s %s %s (%s)",
                      matched->narrow_rows == 1 ? " left fp32: " : ", ", or_else(module, ""),
                      module ? "'s " : "", row->op, is_narrow(row) ? "in" : "from",
                      dtype_names[row->dtype], phase_names[row->phase]);
}

static void match_ops(struct judge *judge, const char *pattern, struct matched *matched) {
    FOR_EACH(row, judge->run->ops)
        if (is_floating_work(row) && op_matches(row, pattern))
            count_row(judge, matched, row, NULL, is_narrow(row));
}

/* The rows of a module by which it is judged. */
static bool is_telling(const struct judge *judge, const struct op_row *row) {
    return is_floating_work(row) && op_row_is_typical_of_module(row) &&
           (op_class_computes(row->op_class) || casts_down(judge->run, row));
}

static bool has_left_fp32(const struct op_row *row) {
    return is_narrow(row) || row->op_class == CLASS_CAST;
}

/* "layers.*.attn" stands for several modules. Its work in low precision is that of each one, unless
 * some of them compute in fp32. */
static bool are_all_alike(const struct judge *judge, const struct run_section *part) {
    FOR_EACH(row, part->ops)
        if (is_telling(judge, row) && !has_left_fp32(row))
            return false;
    return !strstr(or_else(part->name, ""), MODULE_ANY_TEXT);
}

static void add_doubts(const struct judge *judge, const struct run_section *part,
                       struct matched *matched) {
    FOR_EACH(row, part->ops) {
        if (!is_telling(judge, row) || !has_left_fp32(row))
            continue;
        matched->doubtful_calls += (double)row->calls;
        if (!matched->doubtful_module)
            matched->doubtful_module = part->name;
    }
}

static void match_modules(struct judge *judge, const char *pattern, struct matched *matched) {
    const struct run_section *not_seen = NULL;
    FOR_EACH(part, judge->run->modules) {
        const char *module = part->name;
        if (module && strcmp(module, MODULE_NOT_SEEN) == 0) {
            not_seen = part;
            continue;
        }
        bool is_sure = module_pattern_covers(pattern, module);
        if (!is_sure && !module_pattern_may_cover(pattern, module))
            continue;
        matched->has_module = true;
        is_sure = is_sure || are_all_alike(judge, part);
        if (!is_sure)
            add_doubts(judge, part, matched);
        FOR_EACH(row, part->ops)
            if (is_telling(judge, row) && (is_sure || !has_left_fp32(row)) &&
                !op_matches(row, pattern))
                count_row(judge, matched, row, module, has_left_fp32(row));
    }
    if (matched->has_module && not_seen)
        add_doubts(judge, not_seen, matched);
}

/* A trace and a saved program have modules that ampprof cannot see. No module has "::" in its path,
 * and a plain word that fits an op is taken to mean it. */
static bool may_mean_unseen_modules(const struct run *run, const char *pattern) {
    return run->facts.kind != RUN_LIVE && !run_names_modules(run) && strpbrk(pattern, "*?[") &&
           !strstr(pattern, "::") && run_has_low_precision(run);
}

/* Appends why nothing that was seen is proof enough, if that is so. */
static bool explain_doubt(struct judge *judge, const char *pattern, const struct matched *matched) {
    struct buffer *detail = &judge->detail;
    if (judge->rules->allow_incomplete)
        return false;
    if (matched->doubtful_module)
        buffer_printf(detail, "; but %.0f in low precision, listed under %s, may be its own",
                      matched->doubtful_calls, matched->doubtful_module);
    else if (judge->run->facts.is_sampled)
        buffer_append_text(detail, "; but --budget left steps out, so run the job without it");
    else if (may_mean_unseen_modules(judge->run, pattern))
        buffer_append_text(detail, "; but it may also mean modules, which this run does not name");
    else
        return false;
    buffer_append_text(detail, "; " JUDGE_ALLOW_INCOMPLETE);
    return true;
}

static bool any_name_holds(const struct run *run, const char *text) {
    FOR_EACH(row, run->ops)
        if (strstr(row->op, text) && is_floating_work(row))
            return true;
    FOR_EACH(module, run->modules)
        if (strstr(or_else(module->name, ""), text))
            return true;
    return false;
}

/* One op's name would leave its backward op unguarded, or only that one guarded. */
static void explain_no_match(struct judge *judge, const char *pattern) {
    const char *separator = strstr(pattern, "::"), *bare = separator ? separator + 2 : pattern;
    buffer_append_text(&judge->detail,
                       run_names_modules(judge->run)
                           ? " matches no floating-point op or module of this run"
                           : " matches no floating-point op of this run, which has no modules");
    if (*bare && any_name_holds(judge->run, bare))
        buffer_printf(&judge->detail, "; did you mean '*%s*'?", bare);
}

void judge_fp32(struct judge *judge, const char *pattern) {
    struct matched matched = {0};
    buffer_printf(&judge->detail, "'%s'", pattern);
    match_ops(judge, pattern, &matched);
    match_modules(judge, pattern, &matched);
    if (matched.narrow_rows > JUDGE_NAMED_MAX)
        buffer_printf(&judge->detail, " and %zu more", matched.narrow_rows - JUDGE_NAMED_MAX);
    enum gate_result result = GATE_FAIL;
    if (matched.calls == 0 && !matched.doubtful_module) {
        explain_no_match(judge, pattern);
        result = GATE_UNKNOWN;
    } else if (!matched.narrow_rows) {
        buffer_printf(&judge->detail, " stayed in fp32 or wider, in %.0f call%s", matched.calls,
                      matched.calls == 1 ? "" : "s");
        result = explain_doubt(judge, pattern, &matched) || matched.calls == 0 ? GATE_UNKNOWN
                                                                               : GATE_PASS;
    }
    judge_conclude(judge, "keep-fp32", result, matched.narrow_calls / matched.calls, 0);
}
