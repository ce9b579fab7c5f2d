#include "common/document/compare_verdict.h"

#include "common/document/compare_findings.h"
#include "common/document/label.h"
#include "common/document/op_change.h"
#include "common/document/read.h"

/* The share of a run that must go from one dtype to another for the verdict to name them. */
static const double NAMED_SWITCH = 0.01;

static const cJSON *part_of(const cJSON *comparison, const char *side, const char *key) {
    return member(member(comparison, side), key);
}

static double covered(const cJSON *comparison, const char *side) {
    return number_of(part_of(comparison, side, "coverage"), "low_precision");
}

static void write_unknown(const cJSON *comparison, const char *basis, struct buffer *out) {
    bool a_lacks = isnan(covered(comparison, "a")), b_lacks = isnan(covered(comparison, "b"));
    const struct run_label lacking = label_run(part_of(comparison, a_lacks ? "a" : "b", "run"));
    buffer_printf(out, "coverage cannot be compared: it is not known%s%s for %s",
                  basis ? " by " : "", basis ? label_basis(basis).text : "",
                  a_lacks && b_lacks ? "either run" : lacking.text);
}

static void write_coverage(const cJSON *comparison, const char *basis, struct buffer *out) {
    double delta = number_of(comparison, "delta");
    struct label a = label_percent(covered(comparison, "a")),
                 b = label_percent(covered(comparison, "b"));
    buffer_printf(out, "%s coverage ", text_or(comparison, "dtype", "low-precision"));
    if (delta == 0)
        buffer_printf(out, "is unchanged at %s", b.text);
    else
        buffer_printf(out, "%s by %s points, from %s to %s", delta < 0 ? "fell" : "rose",
                      label_points(delta).text + 1, a.text, b.text);
    buffer_printf(out, " of %s", label_basis(basis).text);
    if (!cJSON_IsTrue(member(part_of(comparison, "a", "run"), "complete")) ||
        !cJSON_IsTrue(member(part_of(comparison, "b", "run"), "complete")))
        buffer_append_text(out, " in what was seen");
}

/* A move within low precision leaves the coverage as it was, so it needs words of its own. */
static void write_switch(const cJSON *comparison, const char *basis, struct buffer *out) {
    const cJSON *a = member(part_of(comparison, "a", "coverage"), basis);
    const cJSON *b = member(part_of(comparison, "b", "coverage"), basis);
    const char *from = NULL, *to = NULL;
    double loss = NAMED_SWITCH, gain = NAMED_SWITCH;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const char *name = dtype_names[dtype];
        double shift = fmax(number_of(b, name), 0) - fmax(number_of(a, name), 0);
        if (dtype_is_low_precision(dtype) && shift > gain) {
            gain = shift;
            to = name;
        } else if (dtype_is_low_precision(dtype) && -shift > loss) {
            loss = -shift;
            from = name;
        }
    }
    if (from && to)
        buffer_printf(out, "; work moved from %s to %s", from, to);
}

static void write_changes(const cJSON *comparison, struct buffer *out) {
    size_t counts[OP_CHANGE_COUNT] = {0}, listed = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(comparison, "ops")) {
        int change = vocabulary_find(op_change_names, OP_CHANGE_COUNT, text_of(op, "change"));
        if (change >= 0 && cJSON_IsTrue(member(op, "notable")))
            counts[change]++;
    }
    for (int change = 0; change < OP_SAME; change++) {
        if (counts[change] && listed++)
            buffer_printf(out, ", %zu %s", counts[change], op_change_names[change]);
        else if (counts[change])
            buffer_printf(out, "; %zu op%s %s", counts[change], counts[change] == 1 ? "" : "s",
                          op_change_names[change]);
    }
    if (!listed)
        buffer_append_text(out, "; no op that computes changed its dtype");
}

static void write_main_cause(const cJSON *comparison, struct buffer *out) {
    const cJSON *op;
    cJSON_ArrayForEach(op, member(comparison, "ops")) {
        if (number_of(op, "contribution") * number_of(comparison, "delta") > 0) {
            buffer_printf(out, "; %s contributed most", text_or(op, "op", "?"));
            return;
        }
    }
}

static void write_findings(const cJSON *comparison, struct buffer *out) {
    const cJSON *findings = member(comparison, "findings");
    size_t added = findings_count(findings, FINDING_NEW),
           fixed = findings_count(findings, FINDING_FIXED);
    if (added)
        buffer_printf(out, "; %zu new finding%s", added, added == 1 ? "" : "s");
    if (fixed)
        buffer_printf(out, "; %zu finding%s fixed", fixed, fixed == 1 ? "" : "s");
}

void compare_write_verdict(const cJSON *comparison, struct buffer *out) {
    const char *basis = text_of(comparison, "basis");
    if (!basis || isnan(number_of(comparison, "delta"))) {
        write_unknown(comparison, basis, out);
        return;
    }
    write_coverage(comparison, basis, out);
    write_switch(comparison, basis, out);
    write_changes(comparison, out);
    write_main_cause(comparison, out);
    write_findings(comparison, out);
}
