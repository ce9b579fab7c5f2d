#include "common/document/run_shape.h"

#include <string.h>

#include "common/document/json.h"
#include "common/document/read.h"
#include "common/document/run_names.h"
#include "common/id.h"
#include "common/measure_by.h"
#include "common/row.h"
#include "common/time_text.h"

/* Far above any real work, and low enough that no sum of them overflows. */
static const double AMOUNT_MAX = 1e60;

static bool is_text(const cJSON *object, const char *key) {
    return text_of(object, key);
}

static bool is_name(const cJSON *object, const char *key) {
    size_t length = strlen(text_or(object, key, ""));
    return length > 0 && length <= ROW_NAME_MAX;
}

static bool is_id(const cJSON *object, const char *key) {
    return id_is_valid(text_or(object, key, ""));
}

static bool is_flag(const cJSON *object, const char *key) {
    return cJSON_IsBool(member(object, key));
}

static bool is_count(const cJSON *object, const char *key) {
    return json_count(object, key) >= 0;
}

static bool is_amount(const cJSON *object, const char *key) {
    double amount = number_of(object, key);
    return amount >= 0 && amount <= AMOUNT_MAX;
}

static bool is_share(const cJSON *object, const char *key) {
    double share = number_of(object, key);
    return share >= 0 && share <= 1;
}

static bool is_dtype(const cJSON *object, const char *key) {
    return vocabulary_find(dtype_names, DTYPE_COUNT, text_of(object, key)) >= 0;
}

static bool is_class(const cJSON *object, const char *key) {
    return vocabulary_find(op_class_names, CLASS_COUNT, text_of(object, key)) >= 0;
}

static bool is_phase(const cJSON *object, const char *key) {
    return vocabulary_find(phase_names, PHASE_COUNT, text_of(object, key)) >= 0;
}

static bool is_tensor_core(const cJSON *object, const char *key) {
    return vocabulary_find(tensor_core_names, TENSOR_CORE_COUNT, text_of(object, key)) >= 0;
}

static bool is_basis(const cJSON *object, const char *key) {
    return vocabulary_find(basis_names, BASIS_COUNT, text_of(object, key)) >= 0;
}

static bool is_kind(const cJSON *object, const char *key) {
    return is_run_kind(text_of(object, key));
}

static bool is_status(const cJSON *object, const char *key) {
    return is_run_status(text_of(object, key));
}

static bool is_time(const cJSON *object, const char *key) {
    struct time_span span;
    return !time_text_parse(text_or(object, key, ""), &span);
}

static bool holds_only_text(const cJSON *container) {
    const cJSON *item;
    cJSON_ArrayForEach(item, container)
        if (!cJSON_IsString(item))
            return false;
    return true;
}

static bool is_tags(const cJSON *object, const char *key) {
    return cJSON_IsObject(member(object, key)) && holds_only_text(member(object, key));
}

static bool is_texts(const cJSON *object, const char *key) {
    return cJSON_IsArray(member(object, key)) && holds_only_text(member(object, key));
}

static bool is_shares(const cJSON *object, const char *key) {
    const cJSON *shares = member(object, key), *item;
    if (!cJSON_IsObject(shares) || cJSON_GetArraySize(shares) > DTYPE_COUNT)
        return false;
    cJSON_ArrayForEach(item, shares)
        if (!is_share(shares, item->string))
            return false;
    return true;
}

static bool is_rank_numbers(const cJSON *object, const char *key) {
    const cJSON *item;
    cJSON_ArrayForEach(item, member(object, key))
        if (!cJSON_IsNumber(item) || item->valueint < 0 || item->valueint != item->valuedouble)
            return false;
    return cJSON_IsArray(member(object, key));
}

static const struct shape TEXT = {"text", .accepts = is_text};
static const struct shape NAME = {"a name of 1 to 255 bytes", .accepts = is_name};
static const struct shape ID = {"1 to 64 letters, digits, '-' and '_'", .accepts = is_id};
static const struct shape FLAG = {"true or false", .accepts = is_flag};
static const struct shape COUNT = {"a whole number from 0 to 2^63-1", .accepts = is_count};
static const struct shape AMOUNT = {"a number from 0 to 1e60", .accepts = is_amount};
static const struct shape SHARE = {"a number from 0 to 1", .accepts = is_share};
static const struct shape DTYPE = {"a dtype, such as fp32, bf16 or fp16", .accepts = is_dtype};
static const struct shape CLASS = {"a class, such as matmul or elementwise", .accepts = is_class};
static const struct shape PHASE = {"forward, backward or optimizer", .accepts = is_phase};
static const struct shape TENSOR_CORE = {"yes, no or unknown", .accepts = is_tensor_core};
static const struct shape KIND = {RUN_KIND_CHOICES, .accepts = is_kind};
static const struct shape STATUS = {RUN_STATUS_CHOICES, .accepts = is_status};
static const struct shape TIME = {"a time, such as 2026-01-05T09:00:00.000Z", .accepts = is_time};
static const struct shape TAGS = {"an object whose values are text", .accepts = is_tags};
static const struct shape TEXTS = {"an array of text", .accepts = is_texts};
static const struct shape SHARES = {"an object with a share for each dtype", .accepts = is_shares};
static const struct shape RANK_NUMBERS = {"an array of ranks", .accepts = is_rank_numbers};
static const struct shape BASIS = {"flops, bytes, calls or gpu_time", .accepts = is_basis};

/* clang-format off */
#define OBJECT(...) {"an object", .fields = (const struct shape_field[]){__VA_ARGS__, {0}}}
#define LIST_OF(...) {"an array", .row_fields = (const struct shape_field[]){__VA_ARGS__, {0}}}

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
    {"complete", &FLAG, OPTIONAL},  {"amp", &AMP, OPTIONAL},         {"git", &GIT, OPTIONAL},
    {"overhead", &SHARE, OPTIONAL}, {"world_size", &COUNT, OPTIONAL});

static const struct shape OPS = LIST_OF(
    {"op", &NAME, REQUIRED},     {"class", &CLASS, REQUIRED}, {"dtype", &DTYPE, REQUIRED},
    {"phase", &PHASE, REQUIRED}, {"device", &TEXT, REQUIRED}, {"calls", &COUNT, REQUIRED},
    {"flops", &AMOUNT, OPTIONAL}, {"bytes", &AMOUNT, OPTIONAL});

static const struct shape RANKS = LIST_OF(
    {"rank", &COUNT, DISTINCT}, {"host", &TEXT, OPTIONAL}, {"ops", &OPS, REQUIRED});

static const struct shape DIFFERING_RANKS = LIST_OF(
    {"rank", &COUNT, REQUIRED},  {"host", &TEXT, OPTIONAL},     {"phase", &PHASE, REQUIRED},
    {"basis", &BASIS, REQUIRED}, {"shares", &SHARES, REQUIRED}, {"typical", &SHARES, REQUIRED});

static const struct shape MODULES = LIST_OF({"module", &TEXT, OPTIONAL}, {"ops", &OPS, REQUIRED});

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

/* A reason is any name, so that a document from a later ampprof can have more of them. */
static const struct shape REASONS = LIST_OF(
    {"op", &NAME, REQUIRED},     {"class", &CLASS, REQUIRED}, {"dtype", &DTYPE, REQUIRED},
    {"phase", &PHASE, REQUIRED}, {"reason", &NAME, REQUIRED}, {"calls", &COUNT, REQUIRED},
    {"flops", &AMOUNT, OPTIONAL}, {"bytes", &AMOUNT, OPTIONAL});

static const struct shape FINDINGS = LIST_OF(
    {"reason", &NAME, REQUIRED},   {"op", &TEXT, OPTIONAL},      {"module", &TEXT, OPTIONAL},
    {"modules", &TEXTS, REQUIRED}, {"file", &TEXT, OPTIONAL},    {"line", &COUNT, OPTIONAL},
    {"basis", &BASIS, REQUIRED},   {"share", &SHARE, OPTIONAL},  {"dtype", &DTYPE, OPTIONAL},
    {"calls", &COUNT, OPTIONAL},   {"flops", &AMOUNT, OPTIONAL}, {"bytes", &AMOUNT, OPTIONAL},
    {"bytes_per_step", &AMOUNT, OPTIONAL}, {"cause", &TEXT, REQUIRED}, {"advice", &TEXT, REQUIRED});

static const struct shape BLIND_SPOTS = LIST_OF(
    {"kind", &TEXT, REQUIRED}, {"detail", &TEXT, REQUIRED});

const struct shape_field run_shape[] = {
    {"run", &RUN, REQUIRED},         {"ops", &OPS, REQUIRED},     {"by_rank", &RANKS, OPTIONAL},
    {"by_module", &MODULES, OPTIONAL}, {"casts", &CASTS, OPTIONAL}, {"gpu", &GPU, OPTIONAL},
    {"native_ops", &NATIVE_OPS, OPTIONAL}, {"findings", &FINDINGS, OPTIONAL},
    {"reasons", &REASONS, OPTIONAL}, {"findings_omitted", &COUNT, OPTIONAL},
    {"missing_ranks", &RANK_NUMBERS, OPTIONAL}, {"differing_ranks", &DIFFERING_RANKS, OPTIONAL},
    {"blind_spots", &BLIND_SPOTS, OPTIONAL}, {0}};
/* clang-format on */
