#include "common/run/run_fields.h"

#include <string.h>

#include "common/base/id.h"
#include "common/model/row.h"
#include "common/run/run.h"
#include "common/run/trend_point.h"

static bool is_name(const char *text) {
    return *text && strlen(text) <= ROW_NAME_MAX;
}

/* clang-format off */
#define WORD(names, expected) {AS_WORD, expected, .words = (names), .word_count = COUNT_OF(names)}

static const struct type
    TEXT   = {AS_TEXT, .expected = "text of at most 1 MiB"},
    NAME   = {AS_TEXT, "a name of 1 to 255 bytes", .accepts = is_name},
    ID     = {AS_TEXT, "1 to 64 letters, digits, '-' and '_'", .accepts = id_is_valid},
    FLAG   = {AS_FLAG, .expected = "true or false"},
    MAYBE  = {AS_MAYBE, .expected = "true or false"},
    COUNT  = {AS_COUNT, .expected = "a whole number from 0 to 2^63-1"},
    TIME   = {AS_TIME, .expected = "a time, such as 2026-01-05T09:00:00.000Z"},
    /* Far above any real work, and low enough that no sum of them overflows. */
    AMOUNT = {AS_AMOUNT, "a number from 0 to 1e60", .most = 1e60},
    SHARE  = {AS_SHARE, "a number from 0 to 1", .most = 1},
    SECONDS = {AS_SHARE, "a number from 0 to 1e15", .most = 1e15},
    CHANGE = {AS_SHARE, "a number from -1 to 1", .least = -1, .most = 1},
    SHARES = {AS_SHARES, "an object with a share for each dtype", .most = 1},
    TAGS   = {AS_TAGS, .expected = "an object whose values are text of at most 1 MiB"},
    TEXTS  = {AS_TEXTS, .expected = "an array of text"},
    RANKS  = {AS_NUMBERS, .expected = "an array of ranks"},
    DTYPE  = WORD(dtype_names, "a dtype, such as fp32, bf16 or fp16"),
    CLASS  = WORD(op_class_names, "a class, such as matmul or elementwise"),
    PHASE  = WORD(phase_names, "forward, backward or optimizer"),
    BASIS  = {AS_WORD, BASIS_CHOICES, .words = basis_names, .word_count = BASIS_COUNT},
    FINDING_BASIS = WORD(basis_names, "flops, bytes, calls, time, gpu_time, updates, gradients or steps"),
    KIND   = WORD(run_kind_names, RUN_KIND_CHOICES),
    STATUS = WORD(run_status_names, RUN_STATUS_CHOICES),
    STATE  = WORD(verdict_state_names, "the state of a verdict"),
    FINDING_KIND = WORD(finding_kind_names, "speed or numerics"),
    HOLDER = WORD(memory_holder_names, "weights, gradients or optimizer"),
    TENSOR_CORE = WORD(tensor_core_names, "yes, no or unknown");

/* Each table below is of the struct that IN names there. F(key, type, member, traits...) */
#define F(key, type, ...) F_WITH(key, type, __VA_ARGS__, )
#define F_WITH(key, type, member, ...) {key, &(type), .at = offsetof(struct IN, member), __VA_ARGS__}
#define FIELDS(...) .size = sizeof(struct IN), .fields = (const struct field[]){__VA_ARGS__, {0}},  \
                    .as_read_at = offsetof(struct IN, as_read)
#define OBJECT(...)         {AS_OBJECT, "an object", FIELDS(__VA_ARGS__)}
#define OBJECT_OR_NULL(...) {AS_OBJECT, "an object", FIELDS(__VA_ARGS__), .may_be_null = true}
#define LIST_OF(...)        {AS_LIST, "an array", FIELDS(__VA_ARGS__)}

#define IN run_amp
static const struct type AMP = OBJECT(
    F("dtype", DTYPE, dtype, .column = "amp_dtype"), F("level", TEXT, level, .column = "amp_level"));

#undef IN
#define IN run_git
static const struct type GIT = OBJECT_OR_NULL(
    F("commit", TEXT, commit, .column = "git_commit"), F("branch", TEXT, branch, .column = "git_branch"),
    F("dirty", MAYBE, is_dirty, .column = "git_dirty"));

#undef IN
#define IN run_facts
const struct type facts_type = OBJECT(
    F("id",                ID,     id, REQUIRED),
    F("kind",              KIND,   kind, REQUIRED),
    F("model",             TEXT,   model),
    F("version",           TEXT,   version),
    F("name",              TEXT,   name),
    F("tags",              TAGS,   tags),
    F("status",            STATUS, status, REQUIRED),
    F("exit_code",         COUNT,  exit_code),
    F("signal",            COUNT,  signal, .column = "exit_signal"),
    F("started",           TIME,   started_ms, .column = "stated_start_ms"),
    F("ended",             TIME,   ended_ms, .column = "stated_end_ms"),
    F("steps",             COUNT,  steps),
    F("processes",         COUNT,  processes),
    F("ranks",             COUNT,  ranks),
    F("world_size",        COUNT,  world_size),
    F("framework",         TEXT,   framework),
    F("framework_version", TEXT,   framework_version),
    F("reasons_version",   COUNT,  reasons_version),
    F("host",              TEXT,   host),
    F("hardware",          TEXT,   hardware),
    F("command",           TEXT,   command),
    F("gpu_note",          TEXT,   gpu_note),
    F("sampled",           FLAG,   is_sampled),
    F("overhead",          SHARE,  overhead),
    F("complete",          FLAG,   is_complete),
    F("amp",               AMP,    amp),
    F("git",               GIT,    git));

#undef IN
#define IN coverage_shares
const struct type coverage_type = OBJECT(
    F("basis", BASIS, basis), F("dtype", DTYPE, dtype, RARE), F("low_precision", SHARE, covered),
    F("unweighed", SHARE, unweighed),
    F("flops", SHARES, of[BASIS_FLOPS]), F("bytes", SHARES, of[BASIS_BYTES]),
    F("calls", SHARES, of[BASIS_CALLS]), F("gpu_time", SHARES, of[BASIS_GPU_TIME]),
    F("time", SHARES, of[BASIS_TIME]));

#undef IN
#define IN verdict
const struct type verdict_type = OBJECT(F("state", STATE, state), F("text", TEXT, text));

#undef IN
#define IN run_health
const struct type health_type = OBJECT(
    F("loss_scale", AMOUNT, loss_scale), F("skipped_steps", COUNT, skipped_steps),
    F("first_non_finite_step", COUNT, first_non_finite_step), F("lost_updates", SHARE, lost_updates),
    F("underflow", SHARE, underflow), F("probed_steps", COUNT, probed_steps));

#undef IN
#define IN op_row
#define OP F("op", NAME, op, REQUIRED), F("class", CLASS, op_class, REQUIRED),                     \
           F("dtype", DTYPE, dtype, REQUIRED), F("phase", PHASE, phase, REQUIRED)
#define WORK F("calls", COUNT, calls, REQUIRED), F("flops", AMOUNT, flops), F("bytes", AMOUNT, bytes), \
             F("time_ns", AMOUNT, time_ns)
const struct type ops_type = LIST_OF(OP, F("device", TEXT, device, REQUIRED), WORK, F("casts_down", MAYBE, casts_down, RARE));
const struct type reasons_type = LIST_OF(OP, F("reason", NAME, reason, REQUIRED), WORK);
const struct type casts_type = LIST_OF(
    F("from", DTYPE, dtype, REQUIRED), F("to", DTYPE, to_dtype, REQUIRED),
    F("calls", COUNT, calls, REQUIRED), F("bytes", AMOUNT, bytes));
const struct type compiled_type = LIST_OF(
    F("graph", NAME, op, REQUIRED), F("phase", PHASE, phase, REQUIRED),
    F("calls", COUNT, calls, REQUIRED), F("flops", AMOUNT, flops));
const struct type native_ops_type = LIST_OF(
    F("op", NAME, op, REQUIRED), F("dtype", DTYPE, dtype, REQUIRED), F("calls", COUNT, calls, REQUIRED));

#undef IN
#define IN run_section
#define COVERAGE F("coverage", coverage_type, coverage, DERIVED)
const struct type ranks_type = LIST_OF(
    F("rank", COUNT, number, REQUIRED | DISTINCT), F("host", TEXT, name),
    F("ops", ops_type, ops, REQUIRED | BULKY, WITH_RANK_ROWS), COVERAGE);
static const struct type MODULES = LIST_OF(
    F("module", TEXT, name), COVERAGE, F("ops", ops_type, ops, REQUIRED));
static const struct type BLOCKS = LIST_OF(
    F("block", COUNT, number, REQUIRED), COVERAGE, F("ops", ops_type, ops),
    F("casts", casts_type, casts), F("native_ops", native_ops_type, native_ops));

#undef IN
#define IN gpu_row
const struct type gpu_rows_type = LIST_OF(
    F("op", NAME, op), F("class", CLASS, op_class, REQUIRED), F("dtype", DTYPE, dtype),
    F("phase", PHASE, phase), F("kernel", TEXT, kernel), F("family", TEXT, family),
    F("kernel_dtype", DTYPE, kernel_dtype, REQUIRED), F("tensor_core", TENSOR_CORE, tensor_core, REQUIRED),
    F("kernels", COUNT, kernels, REQUIRED), F("time_ns", COUNT, time_ns, REQUIRED));

#undef IN
#define IN run_gpu
const struct type gpu_type = OBJECT_OR_NULL(
    F("tensor_core",  SHARE, tensor_core, .column = "gpu_tensor_core"),
    F("traced_share", SHARE, traced_share, .column = "gpu_traced_share"),
    F("estimated",    MAYBE, is_estimated, .column = "gpu_estimated"),
    F("kernels",      COUNT, kernels, 0, WITH_ROWS),
    F("time_ns",      COUNT, time_ns, 0, WITH_ROWS),
    F("attributed",   COUNT, attributed, 0, WITH_ROWS),
    F("dropped",      COUNT, dropped, 0, WITH_ROWS, "gpu_dropped"),
    F("untimed",      COUNT, untimed, 0, WITH_ROWS, "gpu_untimed"),
    F("rows", gpu_rows_type, rows, 0, WITH_ROWS));

#undef IN
#define IN differing_rank
static const struct type DIFFERING_RANKS = LIST_OF(
    F("rank", COUNT, rank, REQUIRED), F("host", TEXT, host), F("phase", PHASE, phase, REQUIRED),
    F("basis", BASIS, basis, REQUIRED), F("shares", SHARES, shares, REQUIRED),
    F("typical", SHARES, typical, REQUIRED));

#undef IN
#define IN finding
const struct type findings_type = LIST_OF(
    F("reason", NAME, reason, REQUIRED), F("kind", FINDING_KIND, kind), F("op", TEXT, op),
    F("ops", TEXTS, ops), F("module", TEXT, module), F("modules", TEXTS, modules, REQUIRED),
    F("file", TEXT, file), F("line", COUNT, line),
    F("caller_file", TEXT, caller_file), F("caller_line", COUNT, caller_line),
    F("basis", FINDING_BASIS, basis, REQUIRED), F("share", SHARE, share), F("dtype", DTYPE, dtype),
    F("calls", COUNT, calls), F("flops", AMOUNT, flops), F("bytes", AMOUNT, bytes),
    F("bytes_per_step", AMOUNT, bytes_per_step), F("first_step", COUNT, first_step),
    F("time_share", SHARE, time_share), F("memory_bytes", AMOUNT, memory_bytes),
    F("cause", TEXT, cause, REQUIRED), F("advice", TEXT, advice, REQUIRED));

#undef IN
#define IN timeline_point
const struct type timeline_type = LIST_OF(
    F("step", COUNT, step, REQUIRED), F("time", TIME, time_ms), F("step_seconds", SECONDS, step_seconds),
    F("coverage", SHARE, coverage), F("loss_scale", AMOUNT, loss_scale), F("skipped_steps", COUNT, skipped_steps));

#undef IN
#define IN precision_change
const struct type precision_changes_type = LIST_OF(
    F("step", COUNT, step, REQUIRED), F("from", DTYPE, from, REQUIRED), F("to", DTYPE, to, REQUIRED),
    F("rank", COUNT, rank), F("ranks", COUNT, ranks),
    F("coverage_before", SHARE, coverage_before), F("coverage_after", SHARE, coverage_after),
    F("reason", TEXT, reason), F("module", TEXT, module), F("file", TEXT, file), F("line", COUNT, line),
    F("caller_file", TEXT, caller_file), F("caller_line", COUNT, caller_line), F("text", TEXT, text, REQUIRED));

#undef IN
#define IN memory_row
static const struct type MEMORY = LIST_OF(
    F("holder", HOLDER, holder, REQUIRED), F("dtype", DTYPE, dtype, REQUIRED), F("bytes", AMOUNT, bytes, REQUIRED));

#undef IN
#define IN blind_spot
const struct type blind_spots_type = LIST_OF(
    F("kind", TEXT, kind, REQUIRED), F("detail", TEXT, detail, REQUIRED));

#undef IN
#define IN run_previous
static const struct type PREVIOUS = OBJECT_OR_NULL(
    F("id", TEXT, id), F("version", TEXT, version), F("basis", BASIS, basis), F("delta", CHANGE, delta));

#undef IN
#define IN run
const struct type run_type = OBJECT(
    F("format",           TEXT,             format, 0, WITH_ROWS),
    F("run",              facts_type,       facts, REQUIRED),
    COVERAGE,
    F("verdict",          verdict_type,     verdict, DERIVED, WITH_VERDICT),
    F("health",           health_type,      health),
    F("timeline",         timeline_type,    timeline, 0, WITH_TIMELINE),
    F("precision_changes", precision_changes_type, changes, 0, WITH_TIMELINE),
    F("memory",           MEMORY,           memory, 0, WITH_TIMELINE),
    F("ops",              ops_type,         ops, REQUIRED, WITH_ROWS),
    F("by_rank",          ranks_type,       ranks, 0, WITH_RANKS),
    F("casts",            casts_type,       casts, 0, WITH_ROWS),
    F("native_ops",       native_ops_type,  native_ops, 0, WITH_ROWS),
    F("compiled",         compiled_type,    compiled, 0, WITH_ROWS),
    F("gpu",              gpu_type,         gpu, 0, WITH_GPU),
    F("missing_ranks",    RANKS,            missing_ranks, 0, WITH_FINDINGS),
    F("differing_ranks",  DIFFERING_RANKS,  differing_ranks, 0, WITH_FINDINGS),
    F("reasons",          reasons_type,     reasons, 0, WITH_FINDINGS),
    F("by_module",        MODULES,          modules, 0, WITH_MODULES),
    F("findings",         findings_type,    findings, 0, WITH_FINDINGS),
    F("findings_omitted", COUNT,            findings_omitted, 0, WITH_FINDINGS),
    F("blind_spots",      blind_spots_type, blind_spots, 0, WITH_ROWS),
    F("blocks",           BLOCKS,           blocks, 0, WITH_BLOCKS),
    F("previous",         PREVIOUS,         previous, 0, WITH_PREVIOUS));

#undef IN
#define IN dtype_change
const struct type dtype_changes_type = LIST_OF(
    F("op", NAME, op, REQUIRED), F("class", CLASS, op_class), F("from", TEXTS, from), F("to", TEXTS, to),
    F("replaced", TEXT, replaced), F("modules", TEXTS, modules), F("modules_omitted", COUNT, modules_omitted),
    F("previous", TEXT, previous), F("text", TEXT, text));

#undef IN
#define IN upgrade
static const struct type UPGRADE = OBJECT_OR_NULL(F("from", TEXT, from, REQUIRED), F("to", TEXT, to, REQUIRED));

#undef IN
#define IN trend_point
const struct type trend_point_type = OBJECT(
    F("share", SHARE, share), F("delta", CHANGE, delta), F("upgrade", UPGRADE, upgrade),
    F("dtypes", TEXTS, dtypes), F("changed_ops", COUNT, change_count), F("changes", dtype_changes_type, changes),
    F("numerics", TEXTS, numerics));
/* clang-format on */
