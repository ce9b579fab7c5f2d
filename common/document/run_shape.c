#include "common/document/run_shape.h"

#include <string.h>
#include <time.h>

#include "common/document/read.h"
#include "common/id.h"
#include "common/row.h"

/* Far above any real work, and low enough that no sum of them overflows. */
static const double AMOUNT_MAX = 1e60;

static bool is_among(const cJSON *value, const char *const *names, size_t count) {
    return vocabulary_find(names, count, cJSON_GetStringValue(value)) >= 0;
}

static bool is_text(const cJSON *value) {
    return cJSON_IsString(value);
}
static bool is_name(const cJSON *value) {
    return is_text(value) && *value->valuestring && strlen(value->valuestring) <= ROW_NAME_MAX;
}
static bool is_id(const cJSON *value) {
    return is_text(value) && id_is_valid(value->valuestring);
}
static bool is_flag(const cJSON *value) {
    return cJSON_IsBool(value);
}
static bool is_count(const cJSON *value) {
    return count_value(value) >= 0;
}
static bool is_amount(const cJSON *value) {
    return number_value(value) >= 0 && number_value(value) <= AMOUNT_MAX;
}
static bool is_share(const cJSON *value) {
    return number_value(value) >= 0 && number_value(value) <= 1;
}
static bool is_dtype(const cJSON *value) {
    return is_among(value, dtype_names, DTYPE_COUNT);
}
static bool is_class(const cJSON *value) {
    return is_among(value, op_class_names, CLASS_COUNT);
}
static bool is_phase(const cJSON *value) {
    return is_among(value, phase_names, PHASE_COUNT);
}
static bool is_tensor_core(const cJSON *value) {
    return is_among(value, tensor_core_names, TENSOR_CORE_COUNT);
}

static bool is_kind(const cJSON *value) {
    static const char *const names[] = {"live", "static", "trace"};
    return is_among(value, names, COUNT_OF(names));
}

static bool is_status(const cJSON *value) {
    static const char *const names[] = {"running", "finished", "failed", "killed", "lost"};
    return is_among(value, names, COUNT_OF(names));
}

static bool is_time(const cJSON *value) {
    struct tm parts = {0};
    const char *rest =
        is_text(value) ? strptime(value->valuestring, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    return rest && strcmp(rest, "Z") == 0 && timegm(&parts) >= 0;
}

static const struct shape TEXT = {"text", .accepts = is_text},
                          NAME = {"a name of 1 to 255 bytes", .accepts = is_name},
                          ID = {"1 to 64 letters, digits, '-' and '_'", .accepts = is_id},
                          FLAG = {"true or false", .accepts = is_flag},
                          COUNT = {"a whole number from 0 to 2^63-1", .accepts = is_count},
                          AMOUNT = {"a number from 0 to 1e60", .accepts = is_amount},
                          SHARE = {"a number from 0 to 1", .accepts = is_share},
                          DTYPE = {"a dtype, such as fp32, bf16 or fp16", .accepts = is_dtype},
                          CLASS = {"a class of op, such as matmul or elementwise",
                                   .accepts = is_class},
                          PHASE = {"forward, backward or optimizer", .accepts = is_phase},
                          TENSOR_CORE = {"yes, no or unknown", .accepts = is_tensor_core},
                          KIND = {"live, static or trace", .accepts = is_kind},
                          STATUS = {"running, finished, failed, killed or lost",
                                    .accepts = is_status},
                          TIME = {"a time in UTC, such as 2026-01-05T09:00:00.000Z",
                                  .accepts = is_time},
                          TAGS = {"an object", .values = &TEXT};

#define OBJECT(...)                                                                                \
    {                                                                                              \
        "an object", .fields = (const struct shape_field[]) {                                      \
            __VA_ARGS__, {0}                                                                       \
        }                                                                                          \
    }
#define LIST_OF(...) {"an array", .elements = &(const struct shape)OBJECT(__VA_ARGS__)}

/* clang-format off */
static const struct shape AMP = OBJECT({"dtype", &DTYPE, OPTIONAL}, {"level", &TEXT, OPTIONAL});

static const struct shape GIT = OBJECT(
    {"commit", &TEXT, OPTIONAL}, {"branch", &TEXT, OPTIONAL}, {"dirty", &FLAG, OPTIONAL});

static const struct shape RUN = OBJECT(
    {"id", &ID, REQUIRED},          {"kind", &KIND, REQUIRED},       {"status", &STATUS, REQUIRED},
    {"model", &TEXT, OPTIONAL},     {"version", &TEXT, OPTIONAL},    {"name", &TEXT, OPTIONAL},
    {"tags", &TAGS, OPTIONAL},      {"exit_code", &COUNT, OPTIONAL}, {"signal", &COUNT, OPTIONAL},
    {"started", &TIME, OPTIONAL},   {"ended", &TIME, OPTIONAL},      {"steps", &COUNT, OPTIONAL},
    {"processes", &COUNT, OPTIONAL}, {"ranks", &COUNT, OPTIONAL},    {"host", &TEXT, OPTIONAL},
    {"framework", &TEXT, OPTIONAL}, {"framework_version", &TEXT, OPTIONAL},
    {"command", &TEXT, OPTIONAL},   {"gpu_note", &TEXT, OPTIONAL},   {"sampled", &FLAG, OPTIONAL},
    {"complete", &FLAG, OPTIONAL},  {"amp", &AMP, OPTIONAL},         {"git", &GIT, OPTIONAL});

static const struct shape OPS = LIST_OF(
    {"op", &NAME, REQUIRED},     {"class", &CLASS, REQUIRED}, {"dtype", &DTYPE, REQUIRED},
    {"phase", &PHASE, REQUIRED}, {"device", &TEXT, REQUIRED}, {"calls", &COUNT, REQUIRED},
    {"flops", &AMOUNT, OPTIONAL}, {"bytes", &AMOUNT, OPTIONAL});

static const struct shape RANKS = LIST_OF(
    {"rank", &COUNT, REQUIRED}, {"host", &TEXT, OPTIONAL}, {"ops", &OPS, REQUIRED});

static const struct shape MODULES = LIST_OF({"module", &TEXT, OPTIONAL}, {"ops", &OPS, OPTIONAL});

static const struct shape CASTS = LIST_OF(
    {"from", &DTYPE, REQUIRED},  {"to", &DTYPE, REQUIRED},
    {"calls", &COUNT, REQUIRED}, {"bytes", &AMOUNT, OPTIONAL});

static const struct shape NATIVE_OPS = LIST_OF(
    {"op", &NAME, REQUIRED}, {"dtype", &DTYPE, REQUIRED}, {"calls", &COUNT, REQUIRED});

static const struct shape KERNELS = LIST_OF(
    {"op", &NAME, OPTIONAL},       {"class", &CLASS, REQUIRED}, {"dtype", &DTYPE, OPTIONAL},
    {"phase", &PHASE, OPTIONAL},   {"kernel", &TEXT, OPTIONAL}, {"family", &TEXT, OPTIONAL},
    {"kernel_dtype", &DTYPE, REQUIRED}, {"tensor_core", &TENSOR_CORE, REQUIRED},
    {"kernels", &COUNT, REQUIRED}, {"time_ns", &COUNT, REQUIRED});

static const struct shape GPU = OBJECT(
    {"kernels", &COUNT, OPTIONAL},     {"time_ns", &COUNT, OPTIONAL},
    {"tensor_core", &SHARE, OPTIONAL}, {"traced_share", &SHARE, OPTIONAL},
    {"estimated", &FLAG, OPTIONAL},    {"attributed", &COUNT, OPTIONAL},
    {"dropped", &COUNT, OPTIONAL},     {"untimed", &COUNT, OPTIONAL}, {"rows", &KERNELS, OPTIONAL});

static const struct shape FINDINGS = LIST_OF({"reason", &TEXT, OPTIONAL}, {"op", &TEXT, OPTIONAL});

static const struct shape BLIND_SPOTS = LIST_OF(
    {"kind", &TEXT, REQUIRED}, {"detail", &TEXT, REQUIRED});

const struct shape_field run_shape[] = {
    {"run", &RUN, REQUIRED},         {"ops", &OPS, REQUIRED},     {"by_rank", &RANKS, OPTIONAL},
    {"by_module", &MODULES, OPTIONAL}, {"casts", &CASTS, OPTIONAL}, {"gpu", &GPU, OPTIONAL},
    {"native_ops", &NATIVE_OPS, OPTIONAL}, {"findings", &FINDINGS, OPTIONAL},
    {"blind_spots", &BLIND_SPOTS, OPTIONAL}, {0}};
/* clang-format on */
