/* The words that describe counted work. Constant data: any thread.
 *
 * The numbers are written to journals and to the wire, and the names to the database and to JSON.
 * Add values at the end and never change one. */
#ifndef COMMON_MODEL_VOCABULARY_H
#define COMMON_MODEL_VOCABULARY_H

#include "common/base/base.h"

enum dtype {
    DTYPE_OTHER,
    DTYPE_FP64,
    DTYPE_FP32,
    DTYPE_BF16,
    DTYPE_FP16,
    DTYPE_FP8,
    DTYPE_FP4,
    DTYPE_INT,
    /* Only GPU kernels have these three. */
    DTYPE_TF32,
    DTYPE_INT8,
    DTYPE_UNKNOWN,
    DTYPE_COUNT
};

enum op_class {
    CLASS_OTHER,
    CLASS_MATMUL,
    CLASS_CONV,
    CLASS_ATTENTION,
    CLASS_NORM,
    CLASS_REDUCE,
    CLASS_ELEMENTWISE,
    CLASS_CAST,
    CLASS_MEMORY,
    CLASS_VIEW,
    CLASS_COMM,
    CLASS_COUNT
};

enum phase { PHASE_FORWARD, PHASE_BACKWARD, PHASE_OPTIMIZER, PHASE_COUNT };

/* Whether a GPU kernel issues Tensor Core instructions. */
enum tensor_core { TENSOR_CORE_UNKNOWN, TENSOR_CORE_NO, TENSOR_CORE_YES, TENSOR_CORE_COUNT };

/* A native row is a line of the framework's own statistics, in its spelling: a name, a dtype and
 * calls. A graph's row has the calls and FLOPs of one compiled graph. Both repeat work that op rows
 * hold. */
enum row_kind { ROW_OP, ROW_CAST, ROW_NATIVE, ROW_GRAPH, ROW_KIND_COUNT };

/* It rises when a release gives the same work other reasons, which older baselines then lack. */
#define REASONS_VERSION "2"

/* Why an op ran in fp32 or fp64, or what is wrong with one in low precision. docs/reasons.md
 * explains each. Journals hold their numbers, so add only at the end. */
#define EACH_REASON(X)                                                                             \
    X(NONE, "") /* it did not */                                                                   \
    X(UNKNOWN, "unknown")                                                                          \
    X(POLICY, "policy")                                                                            \
    X(NO_AUTOCAST, "no-autocast")                                                                  \
    X(WRONG_DEVICE, "wrong-device")                                                                \
    X(OTHER_THREAD, "other-thread")                                                                \
    X(AUTOCAST_DISABLED, "autocast-disabled")                                                      \
    X(IN_PLACE, "in-place")                                                                        \
    X(FP64, "fp64")                                                                                \
    X(EXPLICIT_CAST, "explicit-cast")                                                              \
    X(PROMOTION, "promotion")                                                                      \
    X(ATTENTION_FALLBACK, "attention-fallback")                                                    \
    X(RECAST, "recast")                                                                            \
    X(UNALIGNED, "unaligned")                                                                      \
    X(TF32_OFF, "tf32-off")                                                                        \
    X(NO_KERNEL, "no-kernel")                                                                      \
    X(NO_RULE, "no-rule")                                                                          \
    X(BACKWARD_LOWERED, "backward-lowered")                                                        \
    X(STALE_CAST, "stale-cast")                                                                    \
    X(LOST_UPDATES, "lost-updates")                                                                \
    X(NO_SCALER, "no-scaler")                                                                      \
    X(SKIPPED_STEPS, "skipped-steps")                                                              \
    X(NON_FINITE, "non-finite")

#define REASON_ID(id, name) REASON_##id,
enum reason { EACH_REASON(REASON_ID) REASON_COUNT };

/* What a model keeps in memory from step to step. */
enum memory_holder { MEMORY_WEIGHTS, MEMORY_GRADIENTS, MEMORY_OPTIMIZER, MEMORY_HOLDER_COUNT };

/* Who writes a journal: a process of the job, or the wrapper that launched it. */
enum source_role { ROLE_PROCESS, ROLE_LAUNCH, ROLE_COUNT };

/* A source that has vanished ended without saying so: by a signal, _exit or exec. */
enum source_state { STATE_RUNNING, STATE_EXITED, STATE_VANISHED, STATE_COUNT };

extern const char *const dtype_names[DTYPE_COUNT];
extern const uint8_t dtype_bits[DTYPE_COUNT]; /* 0 where the name does not tell */
extern const char *const op_class_names[CLASS_COUNT];
extern const char *const phase_names[PHASE_COUNT];
extern const char *const tensor_core_names[TENSOR_CORE_COUNT];
extern const char *const row_kind_names[ROW_KIND_COUNT];
extern const char *const reason_names[REASON_COUNT];
extern const char *const memory_holder_names[MEMORY_HOLDER_COUNT];
extern const char *const source_role_names[ROLE_COUNT];
extern const char *const source_state_names[STATE_COUNT];

/* The place of `name` among `count` names, or -ENOENT. */
int vocabulary_find(const char *const *names, size_t count, const char *name);

static inline bool dtype_is_floating(enum dtype dtype) {
    return (dtype >= DTYPE_FP64 && dtype <= DTYPE_FP4) || dtype == DTYPE_TF32;
}

static inline bool dtype_is_low_precision(enum dtype dtype) {
    return dtype >= DTYPE_BF16 && dtype <= DTYPE_FP4;
}

static inline bool dtype_is_wide(enum dtype dtype) {
    return dtype == DTYPE_FP64 || dtype == DTYPE_FP32;
}

/* Tensor Cores take 16 bytes at a time, so a product's sizes should be multiples of this. */
static inline unsigned dtype_size_multiple(enum dtype dtype) {
    return dtype == DTYPE_FP8 || dtype == DTYPE_FP4 ? 16 : 8;
}

/* What a product of two operands counts under: the first, unless both are narrow and the second is
 * the wider. */
static inline enum dtype dtype_of_product(enum dtype left, enum dtype right) {
    bool widens = dtype_bits[left] && dtype_bits[right] > dtype_bits[left];
    return widens && dtype_is_low_precision(right) ? right : left;
}

static inline bool op_class_has_flops(enum op_class op_class) {
    return op_class == CLASS_MATMUL || op_class == CLASS_CONV || op_class == CLASS_ATTENTION;
}

/* False for the classes that only move or relabel data. */
static inline bool op_class_computes(enum op_class op_class) {
    return op_class != CLASS_CAST && op_class != CLASS_MEMORY && op_class != CLASS_VIEW;
}

#endif
