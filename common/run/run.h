/* A run: the one form in which a job, a trace and a saved program are stored, shown and compared.
 *
 * docs/api.md explains each member under its name in JSON, and common/run/run_fields.c lists them.
 * What is not known is NULL for text, NaN for a double, and negative for an integer or a word.
 * Start with run_init and end with run_free. A run owns its lists, and the texts that run_keep has
 * copied; any other text must outlive it. One thread at a time. */
#ifndef COMMON_RUN_RUN_H
#define COMMON_RUN_RUN_H

#include <math.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/run/coverage.h"

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }
#define FOR_EACH(item, list)                                                                       \
    for (__typeof__ (&*(list).items)(item) = (list).items;                                         \
         (item) && (item) < (list).items + (list).count; (item)++)

/* When a run has several launches, the status that comes first here is the run's. A failure is
 * ahead of a kill because launchers kill the other ranks when one fails. */
enum run_status { RUN_RUNNING, RUN_FAILED, RUN_KILLED, RUN_LOST, RUN_FINISHED, RUN_STATUS_COUNT };
enum run_kind { RUN_LIVE, RUN_STATIC, RUN_TRACE, RUN_KIND_COUNT };
enum finding_kind { FINDING_SPEED, FINDING_NUMERICS, FINDING_KIND_COUNT };
enum verdict_state {
    STATE_UNHEALTHY,
    STATE_UNKNOWN,
    STATE_NONE,
    STATE_PARTIAL,
    STATE_WORKING,
    VERDICT_STATE_COUNT
};

extern const char *const run_status_names[RUN_STATUS_COUNT];
extern const char *const run_kind_names[RUN_KIND_COUNT];
extern const char *const finding_kind_names[FINDING_KIND_COUNT];
extern const char *const verdict_state_names[VERDICT_STATE_COUNT];

/* For messages. */
#define RUN_STATUS_CHOICES "running, finished, failed, killed or lost"
#define RUN_KIND_CHOICES "live, static or trace"

/* A word of a vocabulary, such as an enum dtype; or a flag that may be unknown. */
typedef short word_index;

struct run_tag {
    const char *key, *value;
};
typedef LIST(struct run_tag) tag_list;
typedef LIST(const char *) text_list;
typedef LIST(int64_t) number_list;

struct run_facts {
    const char *id, *model, *version, *name, *host, *command;
    const char *framework, *framework_version, *gpu_note, *hardware;
    tag_list tags;
    word_index kind, status;
    bool is_sampled, is_complete;
    int64_t exit_code, signal, started_ms, ended_ms, steps, processes, ranks, world_size;
    int64_t reasons_version; /* REASONS_VERSION of its shim; version 1 leaves it unknown */
    double overhead;
    struct run_amp {
        word_index dtype;
        const char *level;
        struct as_read as_read;
    } amp;
    struct run_git {
        bool is_known;
        word_index is_dirty;
        const char *commit, *branch;
        struct as_read as_read;
    } git;
    struct as_read as_read;
};

struct run_health {
    double loss_scale, lost_updates, underflow;
    int64_t skipped_steps, first_non_finite_step, probed_steps;
    struct as_read as_read;
};

/* A row of ops, casts, reasons, graphs or a framework's own table. Each list uses the members that
 * it has in JSON. */
struct op_row {
    const char *op, *device, *reason;
    word_index op_class, dtype, phase;
    word_index to_dtype;   /* of a cast */
    word_index casts_down; /* 0 for a module's cast that is known not to give low precision */
    int64_t calls;
    double flops, bytes, time_ns;
    struct as_read as_read;
};
typedef LIST(struct op_row) op_list;

/* The work of one rank, module or block of a saved program. */
struct run_section {
    int64_t number;   /* of a rank or a block */
    const char *name; /* a rank's host, or a module's path */
    struct coverage_shares coverage;
    op_list ops, casts, native_ops;
    struct as_read as_read;
};
typedef LIST(struct run_section) section_list;

struct gpu_row {
    const char *op, *kernel, *family;
    word_index op_class, dtype, phase, kernel_dtype, tensor_core;
    int64_t kernels, time_ns;
    struct as_read as_read;
};

struct run_gpu {
    bool is_known;
    word_index is_estimated;
    double tensor_core, traced_share;
    int64_t kernels, time_ns, attributed, dropped, untimed;
    LIST(struct gpu_row) rows;
    struct as_read as_read;
};

struct differing_rank {
    int64_t rank;
    const char *host;
    word_index phase, basis;
    double shares[DTYPE_COUNT], typical[DTYPE_COUNT];
    struct as_read as_read;
};

enum { FINDING_OPS_MAX = 8 }; /* only so many of a finding's ops count; a file may list more */

struct finding {
    const char *reason; /* any name, so that a later ampprof can have more of them */
    const char *op, *module, *file, *cause, *advice;
    const char *caller_file; /* of the user's own line, where `file` is a library's */
    text_list ops, modules;
    word_index kind, basis, dtype;
    int64_t line, caller_line, calls, first_step;
    double share, flops, bytes, bytes_per_step, time_share, memory_bytes;
    struct as_read as_read;
};

/* The steps after the point before it, up to `step`. */
struct timeline_point {
    int64_t step, time_ms, skipped_steps;
    double step_seconds, coverage, loss_scale;
    struct as_read as_read;
};
typedef LIST(struct timeline_point) point_list;

enum { TIMELINE_POINTS_MAX = 512 };

struct precision_change {
    int64_t step;
    int64_t rank, ranks; /* the lowest that it was on, and how many */
    word_index from, to;
    double coverage_before, coverage_after;
    const char *text, *reason, *module, *file, *caller_file;
    int64_t line, caller_line;
    struct as_read as_read;
};

struct memory_row {
    word_index holder, dtype;
    double bytes;
    struct as_read as_read;
};

struct blind_spot {
    const char *kind, *detail;
    struct as_read as_read;
};

/* The groups of members that a run may hold, besides its facts, its coverage and its health. */
enum run_members {
    WITH_VERDICT = 1 << 0,
    WITH_GPU = 1 << 1, /* its shares */
    WITH_PREVIOUS = 1 << 2,
    WITH_ROWS = 1 << 3,     /* ops, casts, GPU rows and blind spots */
    WITH_FINDINGS = 1 << 4, /* with reasons, and the ranks that stand out */
    WITH_MODULES = 1 << 5,
    WITH_RANKS = 1 << 6,
    WITH_RANK_ROWS = 1 << 7,
    WITH_BLOCKS = 1 << 8,
    WITH_TIMELINE = 1 << 9, /* with its changes of precision, and the model's memory */

    RUN_ITEM = WITH_VERDICT | WITH_GPU | WITH_PREVIOUS, /* as in a list of runs */
    RUN_JUDGED = WITH_VERDICT | WITH_GPU | WITH_ROWS | WITH_FINDINGS,
    RUN_SUMMARY = RUN_JUDGED | WITH_TIMELINE,
    RUN_WITH_RANKS = RUN_SUMMARY | WITH_MODULES | WITH_RANKS,
    RUN_WHOLE = RUN_WITH_RANKS | WITH_RANK_ROWS,
};

struct run {
    unsigned members; /* enum run_members */
    bool failed;      /* memory ran out, so something is missing */
    const char *format;
    struct run_facts facts;
    struct coverage_shares coverage;
    struct verdict {
        word_index state;
        const char *text;
        struct as_read as_read;
    } verdict;
    struct run_health health;
    point_list timeline;
    LIST(struct precision_change) changes;
    LIST(struct memory_row) memory;
    op_list ops, casts, native_ops, compiled, reasons;
    section_list ranks, modules, blocks;
    struct run_gpu gpu;
    number_list missing_ranks;
    LIST(struct differing_rank) differing_ranks;
    LIST(struct finding) findings;
    int64_t findings_omitted;
    LIST(struct blind_spot) blind_spots;
    struct run_previous {
        bool is_known;
        word_index basis;
        const char *id, *version;
        double delta;
        struct as_read as_read;
    } previous;
    struct as_read as_read;

    struct text_block *texts;
};

/* A run in which nothing is known. */
void run_init(struct run *run, unsigned members);
void run_free(struct run *run);

/* A copy that lasts as long as the run. NULL stays NULL, and with no memory it is "". */
const char *run_keep(struct run *run, const char *text);

/* The same for a buffer's text. If the buffer has failed, so has the run. */
const char *run_keep_buffer(struct run *run, const struct buffer *text);

/* Appends a copy of `item` to one of the run's lists, whose items may then move. */
#define RUN_APPEND(run, list, item)                                                                \
    run_append(run, (void *)&(list), 1 ? &(item) : (list).items, sizeof *(list).items)
void run_append(struct run *run, void *list, const void *item, size_t size);

/* Works out the verdict and each coverage from the run's rows. */
void run_measure(struct run *run, struct measure_by by);

/* The same for a run that holds no rows, from the sums of its work. */
void run_measure_sums(struct run *run, const struct coverage *sums, struct measure_by by);

void coverage_add_ops(struct coverage *coverage, op_list ops);

/* Its ops and its GPU kernels. */
struct coverage run_work(const struct run *run);

/* Whether it is of matmul, conv or attention calls whose FLOPs are not known. Those whose FLOPs are
 * known have another row. */
static inline bool op_row_is_unweighed(const struct op_row *row) {
    return op_class_has_flops(row->op_class) && isnan(row->flops);
}

/* An op's FLOPs, bytes, calls or time. */
double op_row_amount(const struct op_row *row, enum basis basis);

/* The same, or NaN if the op takes no part in coverage on that basis. */
double op_row_work(const struct op_row *row, enum basis basis);

/* False for a module's backward ops that have no FLOPs. Autograd casts and sums gradients there in
 * dtypes that the modules around it decide, and the rest only mirrors the forward pass. */
bool op_row_is_typical_of_module(const struct op_row *row);

/* Calls `visit` with each whole path of a finding's modules, or once with NULL if it has none,
 * until that returns true. Returns whether it did. */
bool finding_any_module(const struct finding *finding,
                        bool (*visit)(void *context, const char *module), void *context);

/* Lists the ranks below the world size that are not among `present`, which must rise. */
void run_list_missing_ranks(struct run *run, const int64_t *present, size_t count);

/* A later ampprof may have more reasons. */
enum reason reason_or_unknown(const char *name);

const char *run_find_tag(const struct run *run, const char *key);
/* Any of the space-separated `kinds`. */
bool run_has_blind_spot(const struct run *run, const char *kinds);

/* Whether it was searched for findings, so that having none means something. */
bool run_is_located(const struct run *run);

/* Its first finding of the kind numerics, or NULL. */
const struct finding *run_first_numerics(const struct run *run);

/* Whether the values of its tensors were looked at, so that having no symptom means something. */
static inline bool run_was_probed(const struct run *run) {
    return run->health.probed_steps > 0;
}

/* Whether any of its work is known to be in a module. */
bool run_names_modules(const struct run *run);

/* Whether it is known in which modules its findings are, or would be. */
bool run_places_findings(const struct run *run);

/* Whether its headline coverage is scaled up from a part, of its steps or of its GPU time. */
bool run_coverage_is_estimate(const struct run *run);

/* Whether any op computed in low precision. */
bool run_has_low_precision(const struct run *run);

/* Whether it has wide matmul, conv or attention work, and no low precision at all. */
bool run_lacks_mixed_precision(const struct run *run);

/* For values that may not be known: a word's name or NULL, and a count or NaN. */
static inline const char *word_name(const char *const *names, word_index value) {
    return value < 0 ? NULL : names[value];
}

static inline double count_or_nan(int64_t count) {
    return count < 0 ? (double)NAN : (double)count;
}

#endif
