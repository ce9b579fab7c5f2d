/* --keep-fp32: ops and modules that must not run in low precision. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "client/gate/judge.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"
#include "common/row.h"

/* The calls that a pattern has matched so far. */
struct matched {
    double calls, narrow_calls;
    size_t narrow_rows;
};

/* "aten::_softmax" also answers to "aten::softmax", "_softmax" and "softmax". */
static bool op_matches(const char *op, const char *pattern) {
    const char *separator = strstr(op, "::"), *bare = separator ? separator + 2 : op;
    const char *plain = bare + strspn(bare, "_");
    char qualified[ROW_NAME_MAX + 1];
    snprintf(qualified, sizeof qualified, "%.*s%s", (int)(bare - op), op, plain);
    const char *const spellings[] = {op, qualified, bare, plain};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(pattern, spellings[i]) == 0 || fnmatch(pattern, spellings[i], 0) == 0)
            return true;
    return false;
}

static enum dtype dtype_in(const cJSON *row, const char *key) {
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, text_of(row, key));
    return dtype < 0 ? DTYPE_OTHER : dtype;
}

static enum op_class class_of(const cJSON *row) {
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(row, "class"));
    return op_class < 0 ? CLASS_OTHER : op_class;
}

static bool is_floating_work(const cJSON *row) {
    return dtype_is_floating(dtype_in(row, "dtype")) && number_of(row, "calls") > 0;
}

static bool is_narrow(const cJSON *row) {
    return dtype_is_low_precision(dtype_in(row, "dtype"));
}

/* A cast's row has only the source's dtype, so the run's list of casts must tell where those go. */
static bool casts_down(const cJSON *run, const cJSON *row) {
    if (class_of(row) != CLASS_CAST || is_narrow(row))
        return false;
    const cJSON *cast;
    cJSON_ArrayForEach(cast, member(run, "casts"))
        if (dtype_in(cast, "from") == dtype_in(row, "dtype") &&
            dtype_is_low_precision(dtype_in(cast, "to")))
            return true;
    return false;
}

static void count_row(struct judge *judge, struct matched *matched, const cJSON *row,
                      const char *module, bool left_fp32) {
    matched->calls += number_of(row, "calls");
    if (!left_fp32)
        return;
    matched->narrow_calls += number_of(row, "calls");
    if (matched->narrow_rows++ < JUDGE_NAMED_MAX)
        buffer_printf(&judge->detail, "%s%s%s%s %s %s (%s)",
                      matched->narrow_rows == 1 ? " left fp32: " : ", ", module ? module : "",
                      module ? "'s " : "", text_or(row, "op", "?"), is_narrow(row) ? "in" : "from",
                      text_of(row, "dtype"), text_or(row, "phase", "?"));
}

static void match_ops(struct judge *judge, const char *pattern, struct matched *matched) {
    const cJSON *row;
    cJSON_ArrayForEach(row, member(judge->run, "ops"))
        if (is_floating_work(row) && op_matches(text_or(row, "op", ""), pattern))
            count_row(judge, matched, row, NULL, is_narrow(row));
}

/* "layers.*.attn", as a run that ran out of room has it, may hold any layer's work. */
static bool may_cover(struct judge *judge, const char *pattern, const char *module) {
    return judge_covers_module(judge, pattern, module) ||
           (module_path_is_folded(module) && module_path_is_within(module, pattern));
}

static void match_modules(struct judge *judge, const char *pattern, struct matched *matched) {
    const cJSON *part, *row;
    cJSON_ArrayForEach(part, member(judge->run, "by_module")) {
        const char *module = text_of(part, "module");
        if (!may_cover(judge, pattern, module))
            continue;
        cJSON_ArrayForEach(row, member(part, "ops")) {
            if (!is_floating_work(row) || !row_is_typical_of_module(row) ||
                op_matches(text_or(row, "op", ""), pattern))
                continue;
            if (op_class_computes(class_of(row)))
                count_row(judge, matched, row, module, is_narrow(row));
            else if (casts_down(judge->run, row))
                count_row(judge, matched, row, module, true);
        }
    }
}

static bool any_holds(const cJSON *rows, const char *key, const char *text) {
    const cJSON *row;
    cJSON_ArrayForEach(row, rows)
        if (strstr(text_or(row, key, ""), text) && (!member(row, "dtype") || is_floating_work(row)))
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
    if (*bare && (any_holds(member(judge->run, "ops"), "op", bare) ||
                  any_holds(member(judge->run, "by_module"), "module", bare)))
        buffer_printf(&judge->detail, "; did you mean '*%s*'?", bare);
}

void judge_fp32(struct judge *judge, const char *pattern) {
    struct matched matched = {0};
    buffer_printf(&judge->detail, "'%s'", pattern);
    match_ops(judge, pattern, &matched);
    match_modules(judge, pattern, &matched);
    if (matched.narrow_rows > JUDGE_NAMED_MAX)
        buffer_printf(&judge->detail, " and %zu more", matched.narrow_rows - JUDGE_NAMED_MAX);
    if (matched.calls == 0)
        explain_no_match(judge, pattern);
    else if (!matched.narrow_rows)
        buffer_printf(&judge->detail, " stayed in fp32 or wider, in %.0f call%s", matched.calls,
                      matched.calls == 1 ? "" : "s");
    judge_conclude(judge, "keep-fp32",
                   matched.calls == 0    ? GATE_UNKNOWN
                   : matched.narrow_rows ? GATE_FAIL
                                         : GATE_PASS,
                   matched.narrow_calls / matched.calls, 0);
}
