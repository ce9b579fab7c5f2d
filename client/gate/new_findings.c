/* --no-new-findings, and its waivers. */
#include <fnmatch.h>
#include <string.h>

#include "client/finding_report.h"
#include "client/gate/judge.h"
#include "common/document/compare_findings.h"
#include "common/document/label.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

#define CHECK_NAME "no-new-findings"

struct waivers {
    struct judge *judge;
    bool used[OPTION_LIST_MAX];
    const char *reason; /* of the finding in hand */
    bool is_waived;     /* in each of its modules so far */
};

static bool waives(struct waivers *waivers, const char *pattern, const char *module) {
    const char *colon = strchr(pattern, ':');
    if (!colon)
        return fnmatch(pattern, waivers->reason, 0) == 0 ||
               judge_covers_module(waivers->judge, pattern, module);
    char *reason = strndup(pattern, (size_t)(colon - pattern));
    waivers->judge->failed |= !reason;
    bool fits = reason && fnmatch(reason, waivers->reason, 0) == 0;
    free(reason);
    return fits && judge_covers_module(waivers->judge, colon + 1, module);
}

static bool try_waivers(void *context, const char *module) {
    struct waivers *waivers = context;
    const struct option_list *patterns = &waivers->judge->rules->waivers;
    bool is_waived = false;
    for (size_t i = 0; i < patterns->count; i++)
        if (waives(waivers, patterns->items[i], module))
            is_waived = waivers->used[i] = true;
    waivers->is_waived &= is_waived;
    return false;
}

static bool is_waived(struct waivers *waivers, const cJSON *finding) {
    waivers->reason = text_or(finding, "reason", "");
    waivers->is_waived = true;
    finding_any_module(finding, try_waivers, waivers);
    return waivers->is_waived;
}

static void warn_about_unused(const struct waivers *waivers) {
    struct judge *judge = waivers->judge;
    for (size_t i = 0; i < judge->rules->waivers.count; i++) {
        if (waivers->used[i])
            continue;
        buffer_printf(&judge->detail, "--waive '%s' matches no finding of this run",
                      judge->rules->waivers.items[i]);
        judge_warn(judge, "waiver");
    }
}

static void name_finding(struct buffer *detail, const cJSON *finding, size_t before) {
    buffer_append_text(detail, before ? "; " : "new: ");
    finding_write_name(detail, finding);
    buffer_append_text(detail, " (");
    finding_write_share(detail, finding);
    buffer_append_text(detail, ")");
}

static bool lacks_findings(struct judge *judge, const cJSON *document) {
    if (!document || run_is_located(document))
        return false;
    buffer_printf(&judge->detail,
                  "%s has no reasons or locations to judge; a job under 'ampprof run' has them",
                  label_run(member(document, "run")).text);
    judge_conclude(judge, CHECK_NAME, GATE_UNKNOWN, NAN, 0);
    return true;
}

void judge_findings(struct judge *judge) {
    if (lacks_findings(judge, judge->run) || lacks_findings(judge, judge->baseline))
        return;
    struct waivers waivers = {.judge = judge};
    size_t fresh = 0, known = 0, waived = 0;
    const cJSON *finding;
    cJSON_ArrayForEach(finding,
                       member(judge->baseline ? judge->comparison : judge->run, "findings")) {
        if (judge->baseline && text_is(finding, "found_in", "a"))
            continue;
        if (is_waived(&waivers, finding))
            waived++;
        else if (judge->baseline && finding_has_change(finding, FINDING_SAME))
            known++;
        else if (fresh++ < JUDGE_NAMED_MAX)
            name_finding(&judge->detail, finding, fresh - 1);
    }
    if (!fresh)
        buffer_append_text(&judge->detail, "no new findings");
    if (!fresh && !run_has_low_precision(judge->run))
        buffer_append_text(&judge->detail, ", and no mixed precision at all");
    if (fresh > JUDGE_NAMED_MAX)
        buffer_printf(&judge->detail, " and %zu more", fresh - JUDGE_NAMED_MAX);
    if (known)
        buffer_printf(&judge->detail, "; %zu as in the baseline", known);
    if (waived)
        buffer_printf(&judge->detail, "; %zu waived", waived);
    bool is_cut = !fresh && number_of(judge->run, "findings_omitted") > 0;
    if (is_cut)
        buffer_append_text(&judge->detail, "; but the run has more findings than it can list");
    judge_conclude(judge, CHECK_NAME,
                   fresh    ? GATE_FAIL
                   : is_cut ? GATE_UNKNOWN
                            : GATE_PASS,
                   (double)fresh, 0);
    warn_about_unused(&waivers);
}
