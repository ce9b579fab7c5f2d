#include "common/document/compare_findings.h"

#include <errno.h>
#include <string.h>

#include "common/document/json.h"
#include "common/document/lineup.h"
#include "common/document/module_path.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"

/* A finding, in one of its modules. */
struct place {
    const cJSON *finding;
    const char *reason, *op, *module;
};

/* One run's findings, ready to be searched. */
struct index {
    struct buffer whole;  /* of struct place, sorted */
    struct buffer folded; /* those with a "*", which have no one place in that order */
    bool by_module;       /* false if a run's modules are not known, so that they cannot count */
    struct place place;   /* the one in hand */
    const cJSON *match;   /* what the last search found */
    struct buffer parent; /* scratch */
};

bool finding_has_change(const cJSON *finding, const char *change) {
    return strcmp(text_or(finding, "change", ""), change) == 0;
}

size_t findings_count(const cJSON *findings, const char *change) {
    size_t count = 0;
    const cJSON *finding;
    cJSON_ArrayForEach(finding, findings)
        count += finding_has_change(finding, change);
    return count;
}

bool finding_any_module(const cJSON *finding, bool (*visit)(void *context, const char *module),
                        void *context) {
    const cJSON *modules = member(finding, "modules"), *module;
    if (!cJSON_GetArrayItem(modules, 0))
        return visit(context, text_of(finding, "module"));
    cJSON_ArrayForEach(module, modules)
        if (visit(context, cJSON_GetStringValue(module)))
            return true;
    return false;
}

static struct place place_of(const cJSON *finding) {
    return (struct place){finding, text_or(finding, "reason", ""), text_or(finding, "op", ""),
                          NULL};
}

static int compare_kinds(const struct place *a, const struct place *b) {
    int order = strcmp(a->reason, b->reason);
    return order ? order : strcmp(a->op, b->op);
}

static int compare_places(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    int order = compare_kinds(a, b);
    return order ? order : module_path_compare(a->module, b->module);
}

static const struct place *places_in(const struct buffer *places, size_t *count) {
    *count = places->size / sizeof(struct place);
    return (const struct place *)places->data;
}

static bool add_place(void *context, const char *module) {
    struct index *index = context;
    index->place.module = index->by_module ? module : NULL;
    buffer_append(module_path_is_folded(index->place.module) ? &index->folded : &index->whole,
                  &index->place, sizeof index->place);
    return false;
}

static void index_build(struct index *index, const cJSON *document, bool by_module) {
    *index = (struct index){.by_module = by_module};
    const cJSON *finding;
    cJSON_ArrayForEach(finding, member(document, "findings")) {
        index->place = place_of(finding);
        finding_any_module(finding, add_place, index);
    }
    if (index->whole.size)
        qsort(index->whole.data, index->whole.size / sizeof(struct place), sizeof(struct place),
              compare_places);
}

/* False if memory had run out. */
static bool index_free(struct index *index) {
    bool failed = index->whole.failed || index->folded.failed || index->parent.failed;
    buffer_free(&index->whole);
    buffer_free(&index->folded);
    buffer_free(&index->parent);
    return !failed;
}

static bool try_place(struct index *index, const struct place *other) {
    if (compare_kinds(&index->place, other) == 0 &&
        (module_path_is_within(index->place.module, other->module) ||
         module_path_is_within(other->module, index->place.module)))
        index->match = other->finding;
    return index->match;
}

static bool try_each(struct index *index, const struct buffer *list) {
    size_t count;
    const struct place *places = places_in(list, &count);
    for (size_t i = 0; i < count; i++)
        if (try_place(index, &places[i]))
            return true;
    return false;
}

/* Tries the first place that is not before `module`: if any is at it or within it, that one is. */
static bool try_from(struct index *index, const char *module) {
    struct place key = index->place;
    key.module = module;
    size_t count, low = 0;
    const struct place *places = places_in(&index->whole, &count);
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_places(&places[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && try_place(index, &places[low]);
}

static bool try_parents(struct index *index, const char *module) {
    for (const char *part = module; part && (part = module_part_next(part));) {
        buffer_clear(&index->parent);
        buffer_append(&index->parent, module, (size_t)(part - 1 - module));
        if (try_from(index, buffer_text(&index->parent)))
            return true;
    }
    return false;
}

static bool search_module(void *context, const char *given) {
    struct index *index = context;
    const char *module = index->place.module = index->by_module ? given : NULL;
    bool found = module_path_is_folded(module)
                     ? try_each(index, &index->whole)
                     : try_from(index, module) || try_parents(index, module);
    return found || try_each(index, &index->folded);
}

/* The indexed run's finding that is the same as this one, or NULL. */
static const cJSON *index_find(struct index *index, const cJSON *finding) {
    index->place = place_of(finding);
    index->match = NULL;
    finding_any_module(finding, search_module, index);
    return index->match;
}

static void add_finding(cJSON *findings, const cJSON *in_a, const cJSON *in_b, const char *change) {
    /* An export may have members of its own, which must not pass for the comparison's. */
    static const char *const keys[] = {"reason", "op",    "module",         "modules", "file",
                                       "line",   "basis", "share",          "dtype",   "calls",
                                       "flops",  "bytes", "bytes_per_step", "cause",   "advice"};
    cJSON *finding = json_append_object(findings);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const cJSON *value = member(in_b ? in_b : in_a, keys[i]);
        json_add_item(finding, keys[i], value ? cJSON_Duplicate(value, true) : cJSON_CreateNull());
    }
    bool is_alike = !in_b || strcmp(text_or(in_a, "basis", ""), text_or(in_b, "basis", "")) == 0;
    json_add_text(finding, "change", change);
    json_add_text(finding, "found_in", !in_a ? "b" : !in_b ? "a" : "both");
    json_add_share(finding, "share_a", is_alike ? number_of(in_a, "share") : (double)NAN);
    json_add_share(finding, "share_b", number_of(in_b, "share"));
}

/* Whether the run would list this finding of another run, if it had it. */
static bool would_list(const cJSON *document, const cJSON *finding) {
    if (strcmp(text_or(finding, "basis", ""), basis_names[BASIS_GPU_TIME]) == 0)
        return cJSON_IsObject(member(document, "gpu"));
    return run_is_located(document);
}

/* A job that has lost its mixed precision has no findings, and has fixed nothing. */
static bool is_fixed(const cJSON *a, const cJSON *b, const cJSON *finding) {
    return would_list(b, finding) && (run_has_low_precision(b) || !run_has_low_precision(a));
}

int compare_findings(const cJSON *a, const cJSON *b, cJSON *findings, struct error *error) {
    bool by_module = run_places_findings(a) && run_places_findings(b);
    struct index of_a, of_b;
    index_build(&of_a, a, by_module);
    index_build(&of_b, b, by_module);
    const cJSON *finding, *match;
    cJSON_ArrayForEach(finding, member(b, "findings"))
        if (!index_find(&of_a, finding))
            add_finding(findings, NULL, finding, would_list(a, finding) ? FINDING_NEW : NULL);
    cJSON_ArrayForEach(finding, member(a, "findings"))
        if (!index_find(&of_b, finding))
            add_finding(findings, finding, NULL, is_fixed(a, b, finding) ? FINDING_FIXED : NULL);
    cJSON_ArrayForEach(finding, member(b, "findings"))
        if ((match = index_find(&of_a, finding)))
            add_finding(findings, match, finding, FINDING_SAME);
    bool is_whole = index_free(&of_a);
    is_whole &= index_free(&of_b);
    return is_whole ? 0 : fail(error, ENOMEM, "out of memory");
}
