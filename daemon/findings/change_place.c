#include "daemon/findings/change_place.h"

#include <stdio.h>
#include <string.h>

enum { STEPS_TO_SAMPLE = 2 }; /* a site may be found so much later than its first call */

/* An evaluation has no gradients, so those tell best where training changed. */
static int compare_evidence(const struct part *a, const struct part *b) {
    int order = ORDER_OF(a->phase == PHASE_BACKWARD, b->phase == PHASE_BACKWARD);
    return order ? order : ORDER_OF(a->facts[SITE_FIRST_STEP], b->facts[SITE_FIRST_STEP]);
}

/* A module's latest product in this dtype that had run by that step; or NULL. */
static const struct part *latest_in(struct parts module, int dtype, int64_t step) {
    const struct part *latest = NULL;
    FOR_EACH(part, module) {
        const int64_t first_step = part->facts[SITE_FIRST_STEP];
        if (op_class_has_flops(part->op_class) && (int)part->dtype == dtype && first_step &&
            first_step <= step && (!latest || compare_evidence(part, latest) > 0))
            latest = part;
    }
    return latest;
}

struct place {
    const struct part *arrival; /* the best evidence of the new dtype */
    const struct part *blamed;  /* the heaviest in the wider one */
    const char *module;         /* so many bytes of this hold all that changed */
    size_t length;
};

static size_t shared_length(const char *a, size_t length, const char *b) {
    size_t shared = 0;
    for (size_t i = 0; i <= length && (!i || a[i - 1] == b[i - 1]); i++)
        if ((!a[i] || a[i] == '.') && (!b[i] || b[i] == '.'))
            shared = i;
    return shared;
}

static void consider(struct place *place, struct parts module,
                     const struct precision_change *change) {
    const struct part *old = latest_in(module, change->from, change->step - 1),
                      *new = latest_in(module, change->to, change->step + STEPS_TO_SAMPLE);
    const int order = !old || !new     ? -1
                      : place->arrival ? compare_evidence(new, place->arrival)
                                       : 1;
    if (order < 0)
        return;
    const struct part *wider = dtype_bits[change->to] > dtype_bits[change->from] ? new : old;
    if (order > 0)
        *place = (struct place){new, wider, new->module, strlen(new->module)};
    place->length = shared_length(place->module, place->length, new->module);
    if (amounts_compare(wider->amounts, place->blamed->amounts) < 0)
        place->blamed = wider;
}

static const char *name_module(struct run *run, const struct place *place,
                               const struct precision_change *change) {
    FOR_EACH(finding, run->findings)
        if (finding->module && finding->line == change->line && change->file && finding->file &&
            strcmp(finding->file, change->file) == 0 &&
            strcmp(finding->reason, change->reason) == 0)
            return finding->module;
    char path[SITE_MODULE_MAX + 1];
    snprintf(path, sizeof path, "%.*s", (int)place->length, place->module);
    return *path ? run_keep(run, path) : NULL;
}

void change_place_find(struct run *run, struct parts parts, struct precision_change *change) {
    struct place place = {0};
    parts_sort(parts, parts_compare_modules);
    while (parts.count)
        consider(&place, parts_take_alike(&parts, parts_compare_modules), change);
    if (!place.arrival)
        return;
    const struct cause *cause = &place.blamed->cause;
    change->reason = cause->reason ? reason_names[cause->reason] : NULL;
    if (cause->reason && cause->location.line) {
        change->file = run_keep(run, cause->location.file);
        change->line = cause->location.line;
        change->caller_file = caller_split(run, cause_caller(cause), &change->caller_line);
    }
    change->module = name_module(run, &place, change);
}
