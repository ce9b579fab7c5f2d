#include "common/document/compare_context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/document/coverage.h"
#include "common/document/json.h"
#include "common/document/label.h"
#include "common/document/read.h"
#include "common/document/run_traits.h"
#include "common/text.h"

enum { DEVICES_MAX = 8 };

/* The devices that a run computed on, in order, as "cpu, cuda"; empty if that is not known. */
struct devices {
    char text[160];
};

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct devices devices_running(const cJSON *document, bool (*wanted)(enum op_class)) {
    const char *names[DEVICES_MAX];
    size_t count = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops")) {
        int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(op, "class"));
        const char *device = text_or(op, "device", "");
        if (op_class >= 0 && wanted(op_class) && *device && count < DEVICES_MAX &&
            vocabulary_find(names, count, device) < 0)
            names[count++] = device;
    }
    qsort((void *)names, count, sizeof *names, compare_names);
    struct devices devices = {""};
    for (size_t i = 0, used = 0; i < count; i++) {
        used += utf8_copy(devices.text + used, sizeof devices.text - used, i ? ", " : "");
        used += utf8_copy(devices.text + used, sizeof devices.text - used, names[i]);
    }
    return devices;
}

/* A GPU job also runs a few small ops on the CPU, so its matmuls decide. */
static struct devices devices_of(const cJSON *document) {
    struct devices devices = devices_running(document, op_class_has_flops);
    return *devices.text ? devices : devices_running(document, op_class_computes);
}

static PRINTF_LIKE(3, 4) void warn(cJSON *warnings, const char *kind, const char *format, ...) {
    struct error cut, whole;
    va_list args;
    va_start(args, format);
    vsnprintf(cut.text, sizeof cut.text, format, args);
    va_end(args);
    utf8_copy(whole.text, sizeof whole.text, cut.text);
    cJSON *warning = json_append_object(warnings);
    json_add_text(warning, "kind", kind);
    json_add_text(warning, "detail", whole.text);
}

static const char *status_problem(const char *status) {
    if (strcmp(status, "running") == 0)
        return "is still running";
    if (strcmp(status, "killed") == 0)
        return "was killed";
    return strcmp(status, "failed") == 0 ? "failed" : "ended in a way that nobody saw";
}

void warn_about_gpu(const cJSON *document, cJSON *warnings) {
    const cJSON *gpu = member(document, "gpu");
    const struct run_label name = label_run(member(document, "run"));
    if (cJSON_IsTrue(member(gpu, "estimated")))
        warn(warnings, WARNING_SAMPLED, "the GPU time of %s is estimated from %s of the run",
             name.text, label_percent(number_of(gpu, "traced_share")).text);
    if (number_of(gpu, "dropped") > 0)
        warn(warnings, WARNING_INCOMPLETE, "the GPU time of %s lacks %.0f dropped kernels",
             name.text, number_of(gpu, "dropped"));
}

void warn_about_run(const cJSON *document, struct measure_by by, cJSON *warnings) {
    const cJSON *run = member(document, "run");
    const struct run_label name = label_run(run);
    const char *status = text_or(run, "status", "lost");
    if (strcmp(status, "finished") != 0)
        warn(warnings, WARNING_STATUS, "%s %s", name.text, status_problem(status));
    if (!cJSON_IsTrue(member(run, "complete"))) {
        const cJSON *spots = member(document, "blind_spots");
        warn(warnings, WARNING_INCOMPLETE, "%s is incomplete: %s%s", name.text,
             text_or(cJSON_GetArrayItem(spots, 0), "detail", "some of its work may be hidden"),
             cJSON_GetArraySize(spots) > 1 ? " ('ampprof show' lists more)" : "");
    }
    if (run_is_sampled(document))
        warn(warnings, WARNING_SAMPLED, "%s was sampled, so its counts are estimates", name.text);
    int odd_ranks = cJSON_GetArraySize(member(document, "differing_ranks"));
    if (odd_ranks)
        warn(warnings, WARNING_RANKS,
             "in %s, the precision of %d rank%s differs from the rest; see 'ampprof show'",
             name.text, odd_ranks, odd_ranks == 1 ? "" : "s");
    if (by.basis == BASIS_GPU_TIME)
        warn_about_gpu(document, warnings);
    struct coverage coverage = {0};
    coverage_add_rows(&coverage, document);
    if (by.basis < 0 && coverage_default_basis(&coverage) == BASIS_CALLS)
        warn(warnings, WARNING_BASIS,
             "%s has no coverage by FLOPs, so calls are counted, which weigh small and large ops "
             "alike",
             name.text);
}

static bool is_static(const cJSON *run) {
    return text_is(run, "kind", "static");
}

static bool known_to_differ(const char *a, const char *b) {
    return *a && *b && strcmp(a, b) != 0;
}

void warn_about_pair(const cJSON *a, const cJSON *b, cJSON *warnings) {
    const cJSON *run_a = member(a, "run"), *run_b = member(b, "run");
    const char *framework_a = text_or(run_a, "framework", ""),
               *framework_b = text_or(run_b, "framework", "");
    const struct devices devices_a = devices_of(a), devices_b = devices_of(b);
    if (known_to_differ(framework_a, framework_b))
        warn(warnings, WARNING_FRAMEWORK,
             "the runs used different frameworks, %s and %s, which name and split their ops "
             "differently",
             framework_a, framework_b);
    if (known_to_differ(devices_a.text, devices_b.text))
        warn(warnings, WARNING_DEVICE,
             "the runs used different devices, %s and %s, and AMP treats ops differently on each",
             devices_a.text, devices_b.text);
    if (is_static(run_a) != is_static(run_b))
        warn(warnings, WARNING_STATIC,
             "%s is a static analysis of a saved program, and the other run was measured",
             label_run(is_static(run_a) ? run_a : run_b).text);
}

static void add_change(cJSON *changes, const char *name, const char *a, const char *b) {
    if (a && b ? strcmp(a, b) == 0 : a == b)
        return;
    cJSON *change = json_append_object(changes);
    json_add_text(change, "name", name);
    json_add_text(change, "a", a);
    json_add_text(change, "b", b);
}

/* Any plain value as text, which may lie in `scratch`; NULL for null. */
static const char *setting_of(const cJSON *object, const char *key, struct label *scratch) {
    const cJSON *value = member(object, key);
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "yes" : "no";
    if (isnan(number_of(object, key)))
        return cJSON_GetStringValue(value);
    *scratch = label_count(number_of(object, key));
    return scratch->text;
}

static void add_tag_change(cJSON *changes, const char *key, const char *a, const char *b) {
    struct error name;
    size_t used = utf8_copy(name.text, sizeof name.text, "tag.");
    utf8_copy(name.text + used, sizeof name.text - used, key);
    add_change(changes, name.text, a, b);
}

void list_environment_changes(const cJSON *a, const cJSON *b, cJSON *changes) {
    static const struct {
        const char *name, *group, *key;
    } settings[] = {{"commit", "git", "commit"},
                    {"branch", "git", "branch"},
                    {"uncommitted_changes", "git", "dirty"},
                    {"framework", NULL, "framework"},
                    {"framework_version", NULL, "framework_version"},
                    {"amp_dtype", "amp", "dtype"},
                    {"amp_level", "amp", "level"},
                    {"model", NULL, "model"},
                    {"kind", NULL, "kind"},
                    {"ranks", NULL, "ranks"},
                    {"host", NULL, "host"},
                    {"command", NULL, "command"}};
    const cJSON *run_a = member(a, "run"), *run_b = member(b, "run");
    const struct devices devices_a = devices_of(a), devices_b = devices_of(b);
    add_change(changes, "device", *devices_a.text ? devices_a.text : NULL,
               *devices_b.text ? devices_b.text : NULL);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *group = settings[i].group, *key = settings[i].key;
        struct label scratch_a, scratch_b;
        add_change(changes, settings[i].name,
                   setting_of(group ? member(run_a, group) : run_a, key, &scratch_a),
                   setting_of(group ? member(run_b, group) : run_b, key, &scratch_b));
    }
    const cJSON *tags_a = member(run_a, "tags"), *tags_b = member(run_b, "tags"), *tag;
    cJSON_ArrayForEach(tag, tags_a)
        add_tag_change(changes, tag->string, tag->valuestring, text_of(tags_b, tag->string));
    cJSON_ArrayForEach(tag, tags_b)
        if (!member(tags_a, tag->string))
            add_tag_change(changes, tag->string, NULL, tag->valuestring);
}
